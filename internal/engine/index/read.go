package index

import (
	"bytes"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
)

// A reader goes through a file's entries in order.
type reader struct {
	unpacker
	cursor cursor
	more   bool // it is at an entry
}

// enter goes to the block that has a key, or would have it.
func (r *reader) enter(key []byte) block {
	defer recoverDamage(debug.SetPanicOnFault(true))
	r.cursor.floor(key)
	b := checkBlock(r.cursor.entry())
	if string(b.key) != firstKey && bytes.Compare(b.key, key) > 0 {
		Damaged("its keys are out of order")
	}
	r.begin(b)
	return b
}

// following moves the cursor to the next block, which must begin after a key.
func (r *reader) following(key []byte) block {
	defer recoverDamage(debug.SetPanicOnFault(true))
	r.cursor.next()
	b := checkBlock(r.cursor.entry())
	if bytes.Compare(b.key, key) <= 0 {
		Damaged("its keys are out of order")
	}
	return b
}

// seek goes to the first entry at or after a key.
func (r *reader) seek(key []byte) {
	if r.more = false; r.cursor.tree == nil {
		return
	}
	for r.enter(key); r.next(); {
		if r.more = bytes.Compare(r.key, key) >= 0; r.more {
			return
		}
	}
	// A damaged key hides its own block or misleads the search. Either way that block is the next.
	r.begin(r.following(key))
	r.more = r.next()
}

// advance goes on by one entry. Only the block at the file's end has none.
func (r *reader) advance() {
	if r.more = r.next(); !r.more {
		r.begin(r.following(r.key))
		r.more = r.next()
	}
}

// lookups remembers the latest answers from a file, since every record asks it for the same few settings and keys.
type lookups struct {
	reader
	recent [64]struct{ key, value []byte }
}

// get returns the value at a key, or nil.
func (l *lookups) get(key []byte) []byte {
	if l == nil {
		return nil
	}
	known := &l.recent[xxhash.Sum64(key)%uint64(len(l.recent))]
	if !bytes.Equal(known.key, key) {
		l.seek(key)
		if known.key, known.value = append(known.key[:0], key...), nil; l.more && bytes.Equal(l.key, key) {
			known.value = bytes.Clone(l.value)
		}
	}
	return known.value
}
