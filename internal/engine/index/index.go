// Package index stores the rules' tables in a bbolt file. The index is derived from the chain, so
// deleting it loses nothing. Start with [Open] and [Index].
//
// Reads see four layers: the latest changes (overlay.go), those that are being packed (packing.go), earlier ones
// that are packed into blocks in memory (draft.go), and the file. [Index.Flush] writes the first three out.
//
// A wrong entry could get a wrong record sealed for ever, so the file is not trusted. Each block of entries has
// a checksum (block.go), a lookup that finds nothing checks the entries on both sides (read.go), each page on
// the way is checked (tree.go), and a file that anything but irin has touched is rebuilt (stamp.go).
package index

import (
	"bytes"
	"iter"

	"github.com/irin/irin/internal/rules/table"
)

// An Index implements [table.Tables]. It is for one goroutine, which runs it under [Catch].
type Index struct {
	file    file
	packing *packing // nil if there is none
	overlay *overlay
	dirty   bool // the overlay has changed since it was loaded or saved

	views, unsearched bool
}

// Scratch returns an empty index that spills to a nameless temporary file.
func Scratch(views bool) *Index { return &Index{overlay: newOverlay(0), views: views} }

// HasViews implements [table.Tables].
func (x *Index) HasViews() bool { return x.views }

// Searchable implements [table.Tables].
func (x *Index) Searchable() bool { return x.views && !x.unsearched }

// WithoutSearch has an empty scratch index leave out the views that take the longest to build. It returns x.
func (x *Index) WithoutSearch() *Index {
	x.unsearched = true
	return x
}

// maxOverlay keeps the overlay in the processor's cache. Packed, a change also takes a third of the memory.
const maxOverlay = 4096

// Get implements [table.Tables].
func (x *Index) Get(key table.Key) ([]byte, bool) {
	// Packing may meet damage, which the caller of a Put need not expect.
	if x.overlay.size() >= maxOverlay {
		x.pack()
	}
	value, changed := x.overlay.get(key)
	if !changed {
		value = x.below(key)
	}
	return value, value != nil
}

// Put implements [table.Tables].
func (x *Index) Put(key table.Key, value []byte) {
	x.overlay.set(key, value, puts)
	x.dirty = true
}

// Delete implements [table.Tables].
func (x *Index) Delete(key table.Key) {
	// Most entries of a busy store's views are deleted before they reach the file. Keeping a tombstone for
	// each would make every scan step over them.
	if x.dirty = true; x.below(key) == nil {
		x.overlay.set(key, nil, none)
	} else {
		x.overlay.set(key, nil, deletes)
	}
}

// Scan implements [table.Tables].
func (x *Index) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	if from == nil {
		from = prefix
	}
	return func(yield func(table.Key, []byte) bool) {
		x.finishPacking()
		old, changed := x.file.newReader(), x.overlay.seek(from)
		for old.seek(from); old.more || changed.change != nil; {
			var key, value []byte
			if changed.change != nil && (!old.more || bytes.Compare(changed.key(), old.key) <= 0) {
				key, value = changed.key(), changed.value()
				changed.next()
			} else {
				key, value = bytes.Clone(old.key), old.value
			}
			if !bytes.HasPrefix(key, prefix) || value != nil && !yield(key, value) {
				return
			}
			if old.more && bytes.Equal(key, old.key) {
				old.advance()
			}
		}
	}
}

// Pending returns how many entries have changed since the last flush.
func (x *Index) Pending() int {
	pending := x.overlay.size() + x.file.drafts.changes
	if x.packing != nil {
		pending += x.packing.overlay.size()
	}
	return pending
}

// maxDrafts keeps an audit under 256 MB, since the collector lets the heap grow to twice what is in use.
const maxDrafts = 40 << 20

// Full reports whether long work should flush now, to bound its memory. It should not flush much sooner,
// since each write rewrites much of the tables that are keyed by a hash.
func (x *Index) Full() bool { return x.file.drafts.bytes >= maxDrafts }

// Try runs f, and rolls back its changes if it fails. Calls may nest, and f must not flush.
func (x *Index) Try(f func() error) error {
	overlay, packing, drafts := x.overlay, x.packing, x.file.drafts
	return overlay.try(func() error {
		err := f()
		if err != nil {
			x.packing.wait() // It may be of the overlay that is about to be rolled back.
			x.overlay, x.packing = overlay, packing
			x.file.setDrafts(drafts)
		}
		return err
	})
}

// Flush writes the changes to the file. If it fails, they stay in memory and the index goes on.
func (x *Index) Flush() error {
	x.pack()
	x.finishPacking()
	if err := x.file.write(); err != nil {
		return err
	}
	x.dirty = false
	return nil
}

// Close releases the file, and keeps the changes for [Open] to take over.
func (x *Index) Close() {
	x.packing.wait()
	x.file.close()
}

// Suspend is [Index.Close] for a caller who will soon open it again: the file stays mapped.
func (x *Index) Suspend() {
	x.packing.wait()
	x.file.stamp.close()
}
