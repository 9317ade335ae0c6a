package index

import (
	"bytes"
	"runtime/debug"
	"slices"

	"github.com/tidwall/btree"
)

// drafts are blocks that are ready to be written. Those that replace one block of the file cover all of its
// keys, up to the next one's. They are never altered, so a copy of this value is a snapshot.
type drafts struct {
	blocks  *btree.BTreeG[*draft] // nil if there are none
	changes int                   // how many went into them
	bytes   int                   // that they take
}

// A draft has the entries from its key on, and before end. If it has none, it is to be deleted.
type draft struct {
	block
	end []byte
}

// next returns drafts that may be altered, with the same blocks and so many more changes.
func (ds drafts) next(changes int) drafts {
	if ds.blocks != nil {
		return drafts{ds.blocks.Copy(), ds.changes + changes, ds.bytes}
	}
	less := func(a, b *draft) bool { return bytes.Compare(a.key, b.key) < 0 }
	return drafts{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16}), changes, 0}
}

// covering returns the draft that has a key or would have it, or nil.
func (ds drafts) covering(key []byte) (d *draft) {
	if ds.blocks != nil {
		ds.blocks.Descend(&draft{block: block{key: key}}, func(floor *draft) bool { d = floor; return false })
	}
	if d == nil || bytes.Compare(key, d.end) >= 0 {
		return nil
	}
	return d
}

func (ds drafts) inOrder() []block {
	blocks := make([]block, 0, ds.blocks.Len())
	for d := range ds.blocks.Scan {
		blocks = append(blocks, d.block)
	}
	return blocks
}

func (f *file) setDrafts(ds drafts) { f.drafts, f.lookups = ds, nil }

// merge replaces the blocks that an overlay changes with drafts.
func merge(o *overlay, old reader, into *drafts) {
	defer recoverDamage(debug.SetPanicOnFault(true))
	packed := packer{into: into}
	for changes := slices.Collect(o.all()); len(changes) > 0; {
		packed.begin(old.enter(changes[0].key()).key)
		end := old.following(changes[0].key())
		for old.more = old.next(); len(changes) > 0 && bytes.Compare(changes[0].key(), end) < 0; changes = changes[1:] {
			c := changes[0]
			for ; old.more && bytes.Compare(old.key, c.key()) < 0; old.more = old.next() {
				packed.add(old.key, old.value)
			}
			if old.more && bytes.Equal(old.key, c.key()) {
				old.more = old.next()
			}
			if c.effect == puts {
				packed.add(c.key(), c.value())
			}
		}
		for ; old.more; old.more = old.next() {
			packed.add(old.key, old.value)
		}
		packed.emit(packed.open.entries, end)
	}
}

// A packer turns runs of entries into drafts.
type packer struct {
	into *drafts

	open   block
	last   []byte // the key before the next
	cut    int    // where the open block will be cut, or 0
	cutKey []byte // of the entry there
}

// begin starts the run that replaces the block with a key.
func (p *packer) begin(key []byte) {
	p.open, p.last, p.cut = block{append(p.open.key[:0], key...), p.open.entries[:0]}, append(p.last[:0], key...), 0
}

func (p *packer) add(key, value []byte) {
	entries := p.open.entries
	if p.cut == 0 && len(entries)+len(key)+len(value) > cutBlock {
		p.cut, p.cutKey = len(entries), append(p.cutKey[:0], key...)
	}
	entries = appendEntry(entries, p.last, key, value)
	p.open.entries, p.last = entries, append(p.last[:0], key...)
	if p.cut > 0 && len(entries) > maxBlock {
		// The entry at the cut needs no change: what it shared with the key before, it shares with its own.
		p.emit(entries[:p.cut], p.cutKey)
		p.open, p.cut = block{append(p.open.key[:0], p.cutKey...), entries[:copy(entries, entries[p.cut:])]}, 0
	}
}

// emit adds a draft with the open block's key. Its parts share one allocation, which has room for the checksum.
func (p *packer) emit(entries, end []byte) {
	key := p.open.key
	data := make([]byte, 0, len(key)+len(end)+len(entries)+checksumSize)
	data = append(append(append(data, key...), end...), entries...)
	rest := data[len(key):]
	d := &draft{block{data[:len(key)], rest[len(end):]}, rest[:len(end)]}
	if old, replaced := p.into.blocks.Set(d); replaced {
		p.into.bytes -= cap(old.key)
	}
	p.into.bytes += cap(d.key) // which is the whole allocation
}
