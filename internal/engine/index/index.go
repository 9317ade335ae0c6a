// Package index stores the rules' tables in a bbolt file. The index is derived from the chain, so
// deleting it loses nothing. Start with [Open] and [Index].
//
// Reads see an overlay of changes in memory on top of the file, and [Index.Flush] writes the overlay out.
//
// A wrong entry could get a wrong record sealed for ever, so the file is not trusted. Each block of entries has
// a checksum (block.go), a lookup that finds nothing checks the entries on both sides (read.go), each page on
// the way is checked (tree.go), and a file that anything but irin has touched is rebuilt (stamp.go).
package index

import (
	"bytes"
	"iter"
	"slices"

	"github.com/irin/irin/internal/rules/table"
)

// An Index implements [table.Tables]. It is for one goroutine, which runs it under [Catch].
type Index struct {
	file    file
	overlay *overlay
	dirty   bool // the overlay has changed since it was loaded or saved
	views   bool
	undoLog []undo // nil outside [Index.Try]
}

// Scratch returns an empty index that spills to a nameless temporary file.
func Scratch(views bool) *Index { return &Index{overlay: new(overlay), views: views} }

// HasViews implements [table.Tables].
func (x *Index) HasViews() bool { return x.views }

// Get implements [table.Tables].
func (x *Index) Get(key table.Key) ([]byte, bool) {
	value, changed := x.overlay.get(key)
	if !changed {
		value = x.file.lookups.get(key)
	}
	return value, value != nil
}

// Put implements [table.Tables].
func (x *Index) Put(key table.Key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	x.set(key, value)
}

// Delete implements [table.Tables].
func (x *Index) Delete(key table.Key) {
	// Most entries of a busy store's views are deleted before they reach the file. Keeping a tombstone for
	// each would make every scan step over them.
	if x.set(key, nil); x.file.lookups.get(key) == nil {
		x.overlay.remove(string(key))
	}
}

// Scan implements [table.Tables].
func (x *Index) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	if from == nil {
		from = prefix
	}
	return func(yield func(table.Key, []byte) bool) {
		old, changed := x.file.newReader(), x.overlay.seek(from)
		for old.seek(from); old.more || changed.more; {
			var key, value []byte
			if changed.more && (!old.more || changed.Key() <= string(old.key)) {
				key, value = []byte(changed.Key()), changed.Value()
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
func (x *Index) Pending() int { return x.overlay.size }

// An undo is what the overlay held for a key before it was set.
type undo struct {
	key     string
	value   []byte
	existed bool
}

func (x *Index) set(key table.Key, value []byte) {
	before := undo{key: string(key)}
	before.value, before.existed = x.overlay.set(before.key, value)
	if x.dirty = true; x.undoLog != nil {
		x.undoLog = append(x.undoLog, before)
	}
}

// Try runs f, and rolls back its changes if it fails. Calls may nest.
func (x *Index) Try(f func() error) error {
	if x.undoLog == nil {
		x.undoLog = make([]undo, 0, 16)
		defer func() { x.undoLog = nil }()
	}
	start := len(x.undoLog)
	err := f()
	if err == nil {
		return nil
	}
	for _, u := range slices.Backward(x.undoLog[start:]) {
		if u.existed {
			x.overlay.set(u.key, u.value)
		} else {
			x.overlay.remove(u.key)
		}
	}
	x.undoLog = x.undoLog[:start]
	return err
}

// Flush writes the changes to the file. If it fails, they stay in memory and the index goes on.
func (x *Index) Flush() error { return x.FlushAfter(func() error { return nil }) }

// FlushAfter is [Index.Flush] for changes whose records are still being written. It prepares the write, calls
// certain, and commits only if that returns nil. certain may block, and may be called more than once.
func (x *Index) FlushAfter(certain func() error) error {
	if err := x.file.write(x.overlay, certain); err != nil {
		return err
	}
	x.overlay, x.dirty = new(overlay), false
	return nil
}

// Close releases the file, and keeps the overlay for [Open] to take over.
func (x *Index) Close() { x.file.close() }

// Suspend is [Index.Close] for a caller who will soon open it again: the file stays mapped.
func (x *Index) Suspend() { x.file.stamp.close() }
