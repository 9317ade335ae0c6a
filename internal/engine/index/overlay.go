package index

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// An overlay maps each changed key to its new value, or to nil if it was deleted.
//
// Each table has a tree of its own. Most of what a record reads and writes is in tables of a few entries, which
// would otherwise be found only by searching among all the others.
type overlay struct {
	names []uint16 // in order
	trees []*changeTree
	size  int
}

type changeTree = btree.Map[string, []byte]

// degree is half the library's usual one, since many tables grow at their start, where an insert moves a whole node.
const degree = 16

// nameOf returns the first two bytes of a key, as a number that sorts like them.
func nameOf[K string | []byte](key K) (name uint16) {
	if len(key) > 0 {
		name = uint16(key[0]) << 8
	}
	if len(key) > 1 {
		name |= uint16(key[1])
	}
	return name
}

// tree returns the tree of a table, which it adds if there is none.
func (o *overlay) tree(name uint16) *changeTree {
	i, found := slices.BinarySearch(o.names, name)
	if !found {
		o.names, o.trees = slices.Insert(o.names, i, name), slices.Insert(o.trees, i, btree.NewMap[string, []byte](degree))
	}
	return o.trees[i]
}

func (o *overlay) get(key []byte) (value []byte, changed bool) {
	if i, found := slices.BinarySearch(o.names, nameOf(key)); found {
		return o.trees[i].Get(string(key))
	}
	return nil, false
}

func (o *overlay) set(key string, value []byte) (before []byte, existed bool) {
	if before, existed = o.tree(nameOf(key)).Load(key, value); !existed {
		o.size++
	}
	return before, existed
}

func (o *overlay) remove(key string) {
	if _, existed := o.tree(nameOf(key)).Delete(key); existed {
		o.size--
	}
}

// all yields the changes in the order of their keys.
func (o *overlay) all() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for c := o.seek(nil); c.more && yield(c.Key(), c.Value()); {
			c.next()
		}
	}
}

// A changeCursor goes through an overlay in the order of its keys.
type changeCursor struct {
	btree.MapIter[string, []byte]
	more  bool // it is at a change
	later []*changeTree
}

// seek returns a cursor at the first change at or after a key.
func (o *overlay) seek(key []byte) (c changeCursor) {
	i, found := slices.BinarySearch(o.names, nameOf(key))
	if c.later = o.trees[i:]; found {
		c.MapIter, c.later = c.later[0].Iter(), c.later[1:]
		c.more = c.Seek(string(key))
	}
	c.skipEnded()
	return c
}

func (c *changeCursor) next() {
	c.more = c.Next()
	c.skipEnded()
}

func (c *changeCursor) skipEnded() {
	for ; !c.more && len(c.later) > 0; c.later = c.later[1:] {
		c.MapIter = c.later[0].Iter()
		c.more = c.First()
	}
}
