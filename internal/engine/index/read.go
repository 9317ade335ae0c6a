package index

import (
	"bytes"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
)

// A reader goes in order through the entries of a file and its drafts.
type reader struct {
	unpacker
	more bool // it is at an entry

	drafts drafts
	cursor cursor
	end    []byte // the key of the next block, once that is known
	ahead  block  // where the cursor is, if it has gone on to find that
}

// enter goes to the start of the block that has a key, or would have it.
func (r *reader) enter(key []byte) (b block) {
	if len(key) == 0 {
		key = []byte(firstKey)
	}
	switch d := r.drafts.covering(key); {
	case d != nil:
		b, r.end = d.block, d.end
	case r.cursor.tree == nil:
		b, r.end = block{key: []byte(firstKey)}, []byte(lastKey)
	case r.ahead.key != nil && bytes.Equal(r.ahead.key, key):
		b, r.end = r.ahead, nil
		r.cursor.tree.noteScan()
	default:
		b, r.end, r.ahead = r.find(key), nil, block{}
	}
	r.begin(b)
	return b
}

func (r *reader) find(key []byte) block {
	defer recoverDamage(debug.SetPanicOnFault(true))
	r.cursor.floor(key)
	b := checkBlock(r.cursor.entry())
	if bytes.Compare(b.key, key) > 0 {
		Damaged("its keys are out of order")
	}
	return b
}

// following returns the key of the next block, which must come after the one given. It checks that block: a
// damaged key hides its own block or misleads the search, and either way it is the next.
func (r *reader) following(key []byte) []byte {
	if r.end != nil {
		return r.end
	}
	defer recoverDamage(debug.SetPanicOnFault(true))
	r.cursor.next()
	if r.ahead = checkBlock(r.cursor.entry()); bytes.Compare(r.ahead.key, key) <= 0 {
		Damaged("its keys are out of order")
	}
	r.end = r.ahead.key
	return r.end
}

// seekInBlock goes to the first entry at or after a key, unless that is in a later block.
func (r *reader) seekInBlock(key []byte) {
	r.enter(key)
	for r.more = r.next(); r.more && bytes.Compare(r.key, key) < 0; {
		r.more = r.next()
	}
	if !r.more {
		r.following(key)
	}
}

// seek goes to the first entry at or after a key.
func (r *reader) seek(key []byte) {
	if r.seekInBlock(key); !r.more {
		r.advance()
	}
}

// advance goes on by one entry.
func (r *reader) advance() {
	for r.more = r.next(); !r.more && string(r.following(r.key)) != lastKey; r.more = r.next() {
		r.enter(r.end)
	}
}

// lookups remembers a reader's latest answers, since every record asks for the same few settings and keys.
// Without them, a rebuild takes 20% longer.
type lookups struct {
	reader
	recent [64]struct{ key, value []byte }
}

// get returns the value at a key, or nil.
func (f *file) get(key []byte) []byte {
	if f.tree == nil && f.drafts.blocks == nil {
		return nil
	}
	if f.lookups == nil {
		f.lookups = &lookups{reader: f.newReader()}
	}
	l := f.lookups
	known := &l.recent[xxhash.Sum64(key)%uint64(len(l.recent))]
	if !bytes.Equal(known.key, key) {
		l.seekInBlock(key)
		if known.key, known.value = append(known.key[:0], key...), nil; l.more && bytes.Equal(l.key, key) {
			known.value = bytes.Clone(l.value)
		}
	}
	return known.value
}

func (f *file) newReader() reader { return reader{drafts: f.drafts, cursor: cursor{tree: f.tree}} }
