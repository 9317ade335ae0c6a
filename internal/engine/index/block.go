package index

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// What bbolt stores is blocks of neighbouring entries. Most entries are smaller than what bbolt would add to
// each, and it takes as long to write a block as to write one entry.
//
//	key:   no higher than the first entry's, and higher than every key of the block before
//	value: entries in order, then a checksum u64 of the key and the entries
//	entry: bytes shared with the key before it, bytes in the rest of its key, bytes in its value (three
//	       uvarints), the rest of its key, its value
type block struct{ key, entries []byte }

const (
	// A block that outgrows maxBlock is cut at cutBlock, so that neither part is tiny. Four of the largest
	// fit in a page, which is as few as bbolt puts there.
	cutBlock = 640
	maxBlock = 960

	checksumSize = 8
)

func (b block) checksum() uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(xxhash.Sum64(b.key))
	_, _ = d.Write(b.entries)
	return d.Sum64()
}

// stored returns the block's value in bbolt.
func (b block) stored() []byte { return binary.LittleEndian.AppendUint64(b.entries, b.checksum()) }

// checkBlock returns the block that bbolt has under a key, if its checksum holds.
func checkBlock(key, stored []byte) block {
	end := len(stored) - checksumSize
	if end < 0 || binary.LittleEndian.Uint64(stored[end:]) != (block{key, stored[:end]}).checksum() {
		Damaged("a block fails its checksum")
	}
	if string(key) == firstKey {
		end = 0 // it holds only padding
	}
	return block{key, stored[:end]}
}

// An unpacker reads the entries of a block that was checked.
type unpacker struct {
	key, value []byte // the key is overwritten by the next one
	rest       []byte
}

func (u *unpacker) begin(b block) { u.key, u.rest = append(u.key[:0], b.key...), b.entries }

// next goes to the next entry, and reports whether the block has one.
func (u *unpacker) next() bool {
	if len(u.rest) == 0 {
		return false
	}
	shared, rest := uvarint(u.rest)
	own, rest := uvarint(rest)
	size, rest := uvarint(rest)
	u.key, u.value, u.rest = append(u.key[:shared], rest[:own]...), rest[own:own+size:own+size], rest[own+size:]
	return true
}

func uvarint(data []byte) (n uint64, rest []byte) {
	n, size := binary.Uvarint(data)
	return n, data[size:]
}

// A packer turns runs of entries into blocks.
type packer struct {
	blocks []block // one with no entries is to be deleted

	open   block
	last   []byte // the key before the next
	cut    int    // where the open block will be cut, or 0
	cutKey []byte // of the entry there
}

// begin starts the run that replaces the block with a key. With no key, it replaces none.
func (p *packer) begin(key []byte) {
	p.open, p.last, p.cut = block{bytes.Clone(key), p.open.entries[:0]}, append(p.last[:0], key...), 0
}

func (p *packer) add(key, value []byte) {
	entries := p.open.entries
	if p.open.key == nil {
		p.open.key = bytes.Clone(key)
	}
	if p.cut == 0 && len(entries)+len(key)+len(value) > cutBlock {
		p.cut, p.cutKey = len(entries), append(p.cutKey[:0], key...)
	}
	shared := 0
	for shared < min(len(key), len(p.last)) && key[shared] == p.last[shared] {
		shared++
	}
	for _, n := range [...]int{shared, len(key) - shared, len(value)} {
		entries = binary.AppendUvarint(entries, uint64(n))
	}
	entries = append(append(entries, key[shared:]...), value...)
	p.open.entries, p.last = entries, append(p.last[:shared], key[shared:]...)
	if p.cut > 0 && len(entries) > maxBlock {
		// The entry at the cut needs no change: what it shared with the key before, it shares with its own.
		p.emit(entries[:p.cut])
		p.open, p.cut = block{bytes.Clone(p.cutKey), entries[:copy(entries, entries[p.cut:])]}, 0
	}
}

func (p *packer) end() {
	if p.open.key != nil {
		p.emit(p.open.entries)
	}
}

func (p *packer) emit(entries []byte) {
	p.blocks = append(p.blocks, block{p.open.key, append(make([]byte, 0, len(entries)+checksumSize), entries...)})
}
