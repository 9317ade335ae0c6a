// Package table is the ordered key-value state that the rules read and change. Start with [Tables] and
// [Key]; a [Codec] packs values, and a [Timetable] lists entries that are valid for a span of time.
//
// Each feature names tables of its own. Some hold the state that the rules decide by. The others are
// views: secondary indexes that only serve queries, and that an audit therefore does not build.
package table

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// Tables is the state after some part of a chain. Its methods cannot fail: a store whose index
// turns out damaged unwinds the whole operation, rebuilds the index and starts again.
// They copy what they are given. A value that they return lasts until its key is next written, or they are flushed.
type Tables interface {
	Get(key Key) ([]byte, bool)
	Put(key Key, value []byte)
	Delete(key Key)
	// Scan yields in order the entries whose keys have the prefix, starting at from if that is not
	// nil. The caller may read while it runs, but not write.
	Scan(prefix, from Key) iter.Seq2[Key, []byte]
	// HasViews reports whether views are wanted.
	HasViews() bool
	// Searchable reports whether they include those that only a search, or a list of runs, reads.
	Searchable() bool
}

// A Name is two letters that begin every key of one table: the feature's, then the table's.
type Name string

// A Key is a table's name and then its parts, spelled so that keys sort part by part.
type Key []byte

// Key starts a key in the table.
func (n Name) Key() Key { return append(make(Key, 0, 48), n...) }

// Text appends a part that holds no NUL.
func (k Key) Text(s string) Key { return append(append(k, s...), 0) }

// Bytes appends a part of fixed length.
func (k Key) Bytes(b []byte) Key { return append(k, b...) }

// Int appends a number that sorts lowest first.
func (k Key) Int(n int64) Key { return binary.BigEndian.AppendUint64(k, uint64(n)^1<<63) }

// Desc appends a number that sorts highest first.
func (k Key) Desc(n int64) Key { return k.Int(^n) }

// IntAt returns the nth number from the end, counting from 0, of a key that ends in numbers.
func (k Key) IntAt(n int) int64 { return int64(binary.BigEndian.Uint64(k[len(k)-8*(n+1):]) ^ 1<<63) }

// DescAt is [Key.IntAt] for a number from [Key.Desc].
func (k Key) DescAt(n int) int64 { return ^k.IntAt(n) }

// Get returns the value at key. Like the other functions here, it spares the key an allocation.
func Get(t Tables, key Key) ([]byte, bool) {
	c := borrow()
	data, ok := t.Get(c.lend(key))
	codecs.Put(c)
	return data, ok
}

// Put writes a value at key.
func Put(t Tables, key Key, value []byte) {
	c := borrow()
	c.buffer = append(c.buffer[:0], value...)
	t.Put(c.lend(key), c.buffer)
	codecs.Put(c)
}

// Load reads the value at key into v, and reports whether there was one.
func Load(t Tables, key Key, v Value) bool {
	c := borrow()
	data, ok := t.Get(c.lend(key))
	if ok {
		c.decode(data, v)
	}
	codecs.Put(c)
	return ok
}

// Save writes v at key.
func Save(t Tables, key Key, v Value) {
	c := borrow()
	t.Put(c.lend(key), c.encode(v))
	codecs.Put(c)
}

// LoadInt returns the number at key, or 0.
func LoadInt(t Tables, key Key) int64 {
	data, _ := Get(t, key)
	return DecodeInt(data)
}

// DecodeInt reads a value that [SaveInt] wrote.
func DecodeInt(data []byte) int64 {
	n, _ := binary.Varint(data)
	return n
}

// SaveInt writes a number at key.
func SaveInt(t Tables, key Key, n int64) {
	Put(t, key, binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen64), n))
}

// Mark puts an entry that has no value, or deletes it.
func Mark(t Tables, key Key, present bool) {
	c := borrow()
	if present {
		t.Put(c.lend(key), nil)
	} else {
		t.Delete(c.lend(key))
	}
	codecs.Put(c)
}

// All decodes every value whose key has the prefix, in the order of the keys.
func All[V any, P interface {
	*V
	Value
}](t Tables, prefix Key) (all []V) {
	for _, data := range t.Scan(prefix, nil) {
		var v V
		Decode(data, P(&v))
		all = append(all, v)
	}
	return all
}

// First returns up to limit keys of a scan.
func First(t Tables, prefix, from Key, limit int) []Key {
	var found []Key
	for key := range t.Scan(prefix, from) {
		found = append(found, bytes.Clone(key))
		if len(found) == limit {
			break
		}
	}
	return found
}

// Newest merges lists whose keys are a prefix and then a seq from [Key.Desc]. It returns the highest
// seqs that are below before, up to limit of them, highest first.
func Newest(t Tables, prefixes []Key, before int64, limit int) []int64 {
	var keys []Key
	for _, prefix := range prefixes {
		keys = append(keys, First(t, prefix, slices.Clip(prefix).Desc(before-1), limit)...)
	}
	return Highest(keys, limit)
}

// Highest returns up to limit of the seqs from [Key.Desc] that end the keys, highest first.
func Highest(keys []Key, limit int) []int64 {
	seqs := make([]int64, len(keys))
	for i, key := range keys {
		seqs[i] = key.DescAt(0)
	}
	slices.Sort(seqs)
	slices.Reverse(seqs)
	return seqs[:min(limit, len(seqs))]
}
