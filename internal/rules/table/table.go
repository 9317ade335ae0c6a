// Package table is the ordered key-value state that rules work on.
//
// Each feature names tables of its own. Some hold what the rules decide by; others are views, which
// only answer questions and which an audit therefore leaves out.
package table

import (
	"encoding/binary"
	"iter"
)

// Tables is the state after some part of a chain. Its methods cannot fail: a store whose index
// turns out damaged unwinds the whole operation, rebuilds the index and starts again.
type Tables interface {
	Get(key Key) ([]byte, bool)
	Put(key Key, value []byte)
	Delete(key Key)
	// Scan yields in order the entries whose keys have the prefix, starting at from if that is not
	// nil. The caller may read while it runs, but not write.
	Scan(prefix, from Key) iter.Seq2[Key, []byte]
	// HasViews reports whether views are wanted.
	HasViews() bool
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

// Load reads the value at key into v, and reports whether there was one.
func Load(t Tables, key Key, v Value) bool {
	data, ok := t.Get(key)
	if ok {
		Decode(data, v)
	}
	return ok
}

// Save writes v at key.
func Save(t Tables, key Key, v Value) {
	t.Put(key, encode(v))
}

// LoadInt returns the number at key, or 0.
func LoadInt(t Tables, key Key) int64 {
	data, _ := t.Get(key)
	return DecodeInt(data)
}

// DecodeInt reads a value that [SaveInt] wrote.
func DecodeInt(data []byte) int64 {
	n, _ := binary.Varint(data)
	return n
}

// SaveInt writes a number at key.
func SaveInt(t Tables, key Key, n int64) { t.Put(key, binary.AppendVarint(nil, n)) }
