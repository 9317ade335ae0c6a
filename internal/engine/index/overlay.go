package index

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// An overlay is the latest changes.
//
// Rules mostly get and put single entries, so changes are found by a hash, and put in order only when that
// is needed. Their bytes share large chunks, which the garbage collector need not look into.
type overlay struct {
	seed    maphash.Seed
	numbers map[uint64]int32 // a key's hash, or the next one that is free → the number of its change
	slabs   []*[slabSize]change
	chunk   []byte

	order    *btree.BTreeG[*change]
	unsorted []*change // those that have come or gone since order was last right

	epoch uint32 // of the innermost [Index.Try], or 0
	tries uint32
	undos []undo
}

const (
	slabSize = 128
	// Chunks grow from the first size to the second, so that a short command touches little memory.
	minChunk, maxChunk = 2 << 10, 32 << 10
)

// A change is what has become of one key.
type change struct {
	data    []byte // the key, then the value, with spare capacity for a longer one
	epoch   uint32 // in which data was placed
	keySize uint16
	effect  effect
}

type effect uint8

const (
	none effect = iota // the layers below have the answer
	puts
	deletes
)

func (c *change) key() []byte { return c.data[:c.keySize:c.keySize] }

// value returns nil unless the change puts one.
func (c *change) value() []byte {
	if c.effect != puts {
		return nil
	}
	return slices.Clip(c.data[c.keySize:])
}

// newOverlay returns an overlay with room for about so many changes.
func newOverlay(room int) *overlay {
	less := func(a, b *change) bool { return bytes.Compare(a.key(), b.key()) < 0 }
	return &overlay{
		seed: maphash.MakeSeed(), numbers: make(map[uint64]int32, room), unsorted: make([]*change, 0, room),
		order: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}),
	}
}

// size counts the changes that have no effect too, since they take memory until the overlay is packed.
func (o *overlay) size() int { return len(o.numbers) }

func (o *overlay) numbered(n int) *change { return &o.slabs[n/slabSize][n%slabSize] }

// find returns a key's change, or nil and the hash under which to add one.
func (o *overlay) find(key []byte) (_ *change, hash uint64) {
	for hash = maphash.Bytes(o.seed, key); ; hash++ {
		n, taken := o.numbers[hash]
		if !taken {
			return nil, hash
		}
		if c := o.numbered(int(n)); bytes.Equal(c.key(), key) {
			return c, hash
		}
	}
}

// get returns nil for a key that was deleted.
func (o *overlay) get(key []byte) (value []byte, changed bool) {
	if c, _ := o.find(key); c != nil && c.effect != none {
		return c.value(), true
	}
	return nil, false
}

func (o *overlay) add(hash uint64, data []byte, keySize int, e effect) {
	n := o.size()
	if n%slabSize == 0 {
		o.slabs = append(o.slabs, new([slabSize]change))
	}
	c := o.numbered(n)
	o.numbers[hash], *c = int32(n), change{data: data, epoch: o.epoch, keySize: uint16(keySize)}
	o.setEffect(c, e)
}

// set copies the key and the value. It may overwrite the key's earlier value.
func (o *overlay) set(key, value []byte, e effect) {
	c, hash := o.find(key)
	size := len(key) + len(value)
	if c == nil {
		if e != none {
			o.add(hash, append(append(o.reserve(size), key...), value...), len(key), e)
		}
		return
	}
	older := c.epoch < o.epoch
	if older {
		o.undos = append(o.undos, undo{c, *c})
	}
	if older || size > cap(c.data) {
		c.data, c.epoch = append(o.reserve(size+size/4), key...), o.epoch
	}
	c.data = append(c.data[:len(key)], value...)
	o.setEffect(c, e)
}

func (o *overlay) setEffect(c *change, e effect) {
	if (c.effect == none) != (e == none) {
		o.unsorted = append(o.unsorted, c)
	}
	c.effect = e
}

// reserve returns an empty slice with a capacity of size.
func (o *overlay) reserve(size int) []byte {
	if size > cap(o.chunk)-len(o.chunk) {
		o.chunk = make([]byte, 0, max(size, minChunk, min(2*cap(o.chunk), maxChunk)))
	}
	start := len(o.chunk)
	o.chunk = o.chunk[:start+size]
	return o.chunk[start : start : start+size]
}

// An undo is what a change was before a try first altered it.
type undo struct {
	change *change
	was    change
}

// try runs f, and rolls back its changes if it fails. Calls may nest.
func (o *overlay) try(f func() error) error {
	outer, undos, size := o.epoch, len(o.undos), o.size()
	o.tries++
	o.epoch = o.tries
	defer func() {
		if o.epoch = outer; outer == 0 {
			o.undos = o.undos[:0]
		}
	}()
	err := f()
	if err == nil {
		return nil
	}
	for _, u := range slices.Backward(o.undos[undos:]) {
		o.setEffect(u.change, u.was.effect)
		*u.change = u.was
	}
	o.undos = o.undos[:undos]
	for n := size; n < o.size(); n++ {
		o.setEffect(o.numbered(n), none)
	}
	return err
}

// sort brings the order up to date.
func (o *overlay) sort() {
	for _, c := range o.unsorted {
		if c.effect == none {
			o.order.Delete(c)
		} else {
			o.order.Load(c)
		}
	}
	o.unsorted = o.unsorted[:0]
}

// all yields the changes in the order of their keys.
func (o *overlay) all() iter.Seq[*change] {
	o.sort()
	return o.order.Scan
}

// A changeCursor goes through an overlay in the order of its keys.
type changeCursor struct {
	*change // nil at the end
	iter    btree.IterG[*change]
}

// seek returns a cursor at the first change at or after a key.
func (o *overlay) seek(key []byte) (c changeCursor) {
	o.sort()
	if c.iter = o.order.Iter(); c.iter.Seek(&change{data: key, keySize: uint16(len(key))}) {
		c.change = c.iter.Item()
	}
	return c
}

func (c *changeCursor) next() {
	if c.change = nil; c.iter.Next() {
		c.change = c.iter.Item()
	}
}
