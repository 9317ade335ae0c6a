package index

import (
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

// appendEntry packs an entry that follows the one with the key last.
func appendEntry(entries, last, key, value []byte) []byte {
	shared := 0
	for shared < min(len(key), len(last)) && key[shared] == last[shared] {
		shared++
	}
	for _, n := range [...]int{shared, len(key) - shared, len(value)} {
		entries = binary.AppendUvarint(entries, uint64(n))
	}
	return append(append(entries, key[shared:]...), value...)
}
