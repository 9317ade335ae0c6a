package index

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// This file reads bbolt's pages (its format 2) itself, because bbolt's cursor trusts them. One wrong
// bit in a page's count makes it skip entries. One wrong bit in a link makes it read an older copy of a
// page, or overflow the stack. The blocks' checksums show none of that. But the format stores each of
// those numbers twice, and this reader compares the two.
//
//	page:           id u64, kind u16, count u16, overflow pages u32, then count elements, then data
//	branch element: data offset u32, key size u32, child page u64
//	leaf element:   flags u32, data offset u32, key size u32, value size u32
//	bucket's value: root page u64, sequence u64
const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	longFreelist = 0xffff // as a count, it means that the real count is in the first element
	maxDepth     = 64
)

var native = binary.NativeEndian

// A page is one bbolt page together with its overflow pages.
type page []byte

// part returns the bytes at an offset that was read from the page, and so may be wrong.
func (p page) part(offset, size int) []byte {
	if offset+size > len(p) {
		panic(damage("an offset leads outside its page"))
	}
	return p[offset : offset+size : offset+size]
}

func (p page) id() uint64   { return native.Uint64(p) }
func (p page) kind() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int   { return int(native.Uint16(p[10:])) }
func (p page) span() uint64 { return 1 + uint64(native.Uint32(p[12:])) }

// elementAt returns where an element begins. The offset of its data counts from there.
func elementAt(i int) int { return headerSize + i*elementSize }

func (p page) element(i int) []byte { return p.part(elementAt(i), elementSize) }

func (p page) keyPlace(i int) (offset, size int) {
	e := p.element(i)
	if p.kind() == leafPage {
		e = e[4:]
	}
	return elementAt(i) + int(native.Uint32(e)), int(native.Uint32(e[4:]))
}

func (p page) key(i int) []byte { return p.part(p.keyPlace(i)) }

func (p page) value(i int) []byte {
	offset, keySize := p.keyPlace(i)
	return p.part(offset+keySize, int(native.Uint32(p.element(i)[12:])))
}

// A tree is the bucket of tables.
type tree struct {
	pages
	free       []byte // page numbers, in order
	root       page
	generation uint64 // a random number that each write replaces
}

func (t *tree) load(m meta) {
	t.count = m.pageCount()
	t.loadFreelist(t.page(m.freelist()))
	buckets := t.node(m.root())
	if buckets.kind() != leafPage || string(buckets.key(0)) != bucketName {
		Damaged("it has no tables")
	}
	bucket := page(buckets.value(0)).part(0, 16)
	t.root, t.generation = t.node(native.Uint64(bucket)), native.Uint64(bucket[8:])
}

func (t *tree) loadFreelist(p page) {
	if p.kind() != freelistPage {
		Damaged("its list of free pages is gone")
	}
	offset, count := headerSize, p.count()
	if count == longFreelist {
		offset, count = offset+8, int(min(native.Uint64(p[offset:]), t.count))
	}
	t.free = p.part(offset, 8*count)
}

// node returns a branch or a leaf that is in use, and whose data begins where its count says.
func (t *tree) node(id uint64) page {
	p := t.page(id)
	offset, _ := p.keyPlace(0)
	free := func(i int) uint64 { return native.Uint64(t.free[8*i:]) }
	at := sort.Search(len(t.free)/8, func(i int) bool { return free(i) >= id })
	if p.kind() != branchPage && p.kind() != leafPage || p.count() == 0 || offset != elementAt(p.count()) ||
		at < len(t.free)/8 && free(at) == id {
		Damaged("a page is not a sound part of the tree")
	}
	return p
}

// child follows a link. A branch repeats the first key of each page that it leads to.
func (t *tree) child(branch page, i int) page {
	p := t.node(native.Uint64(branch.element(i)[8:]))
	if !bytes.Equal(p.key(0), branch.key(i)) {
		Damaged("a link leads to the wrong page")
	}
	return p
}

// A cursor is the path from the root to an entry.
type cursor struct {
	tree *tree
	path []step
}

type step struct {
	page page
	at   int
}

func (c *cursor) last() *step { return &c.path[len(c.path)-1] }

func (c *cursor) entry() (key, value []byte) {
	s := c.last()
	return s.page.key(s.at), s.page.value(s.at)
}

// descend goes from p down to a leaf, by the element that choose picks on each page.
func (c *cursor) descend(p page, choose func(page) int) {
	for range maxDepth {
		if c.path = append(c.path, step{p, choose(p)}); p.kind() == leafPage {
			return
		}
		p = c.tree.child(p, c.last().at)
	}
	Damaged("its links form a loop")
}

// floor goes to the last entry at or before key.
func (c *cursor) floor(key []byte) {
	c.path = c.path[:0]
	c.descend(c.tree.root, func(p page) int {
		return max(0, sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) > 0 })-1)
	})
}

// next goes on by one entry. There must be one.
func (c *cursor) next() {
	for c.last().at+1 == c.last().page.count() {
		if c.path = c.path[:len(c.path)-1]; len(c.path) == 0 {
			Damaged("its last entry is missing")
		}
	}
	s := c.last()
	if s.at++; s.page.kind() == branchPage {
		c.descend(c.tree.child(s.page, s.at), func(page) int { return 0 })
	}
}

// checkAround checks the whole of each page on the path, and of those beside it, which a write may
// merge with them. It skips the pages in checked, and adds to it.
func (c *cursor) checkAround(checked map[uint64]bool) {
	check := func(p page) {
		if !checked[p.id()] {
			checked[p.id()] = true
			p.checkEntries()
		}
	}
	check(c.tree.root)
	for _, s := range c.path[:len(c.path)-1] {
		for i := max(s.at-1, 0); i < min(s.at+2, s.page.count()); i++ {
			check(c.tree.child(s.page, i))
		}
	}
}

func (p page) checkEntries() {
	for i := range p.count() {
		if i > 0 && bytes.Compare(p.key(i-1), p.key(i)) >= 0 {
			Damaged("its keys are out of order")
		}
		if p.kind() != leafPage {
			continue
		}
		if checkBlock(p.key(i), p.value(i)); native.Uint32(p.element(i)) != 0 {
			Damaged("an entry is marked as a bucket")
		}
	}
}
