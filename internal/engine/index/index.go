// Package index stores the rules' tables in a bbolt file. The index is derived from the chain, so
// deleting it loses nothing. Start with [Open] and [Index].
//
// Reads see an overlay of changes in memory on top of the file, and [Index.Flush] writes the overlay out.
//
// A wrong entry could get a wrong record sealed for ever, so the file is not trusted. Each entry has a
// checksum, a lookup that finds nothing checks the entries on both sides (file.go), each page on the way
// is checked (tree.go), and a file that anything but irin has touched is rebuilt (stamp.go).
package index

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/irin/irin/internal/rules/table"
)

// An Index implements [table.Tables]. It is for one goroutine, which runs it under [Catch].
type Index struct {
	file    file
	overlay *overlay
	recent  recent
	dirty   bool // the overlay has changed since it was loaded or saved
	views   bool
	journal journal
}

// An overlay maps each changed key to its new value, or to nil if it was deleted.
type overlay = btree.Map[string, []byte]

// Scratch returns an empty index that spills to a nameless temporary file.
func Scratch(views bool) *Index { return &Index{overlay: new(overlay), views: views} }

// HasViews implements [table.Tables].
func (x *Index) HasViews() bool { return x.views }

// Get implements [table.Tables].
func (x *Index) Get(key table.Key) ([]byte, bool) {
	known := x.recent.slot(key)
	if known.key != string(key) {
		name := string(key)
		value, changed := x.overlay.Get(name)
		if !changed {
			value = x.file.get(key)
		}
		*known = answer{name, value}
	}
	return known.value, known.value != nil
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
	if x.set(key, nil); x.file.get(key) == nil {
		x.overlay.Delete(string(key))
	}
}

// Scan implements [table.Tables].
func (x *Index) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	if from == nil {
		from = prefix
	}
	return func(yield func(table.Key, []byte) bool) {
		cursor := x.file.newCursor()
		oldKey, oldValue := x.file.seek(cursor, from)
		changed := x.overlay.Iter()
		more := changed.Seek(string(from))
		for oldKey != nil || more {
			key, value := oldKey, oldValue
			if more && (oldKey == nil || changed.Key() <= string(oldKey)) {
				key, value = []byte(changed.Key()), changed.Value()
				more = changed.Next()
			}
			if !bytes.HasPrefix(key, prefix) || value != nil && !yield(key, value) {
				return
			}
			if bytes.Equal(key, oldKey) {
				oldKey, oldValue = x.file.next(cursor)
			}
		}
	}
}

// Pending returns how many entries have changed since the last flush.
func (x *Index) Pending() int { return x.overlay.Len() }

func (x *Index) set(key table.Key, value []byte) {
	known := x.recent.slot(key)
	if known.key != string(key) {
		known.key = string(key)
	}
	known.value, x.dirty = value, true
	before, existed := x.overlay.Set(known.key, value)
	x.journal.note(x.overlay, undo{key: known.key, value: before, existed: existed})
}

// Try runs f, and rolls back its changes if it fails.
func (x *Index) Try(f func() error) error {
	start := x.journal.begin()
	err := f()
	if err != nil {
		x.recent, x.overlay = recent{}, x.journal.rewind(x.overlay, start)
	}
	x.journal.end()
	return err
}

// Flush writes the changes to the file. If it fails, they stay in memory and the index goes on.
func (x *Index) Flush() error { return x.FlushAfter(func() error { return nil }) }

// FlushAfter is [Index.Flush] for changes that are not yet certain. It gets them ready, and then
// writes them only if certain, which may wait and may be called again, returns nil.
func (x *Index) FlushAfter(certain func() error) error {
	x.recent = recent{} // it points into the file
	if err := x.file.write(x.overlay, certain); err != nil {
		return err
	}
	x.overlay, x.dirty = new(overlay), false
	return nil
}

// Close releases the file, and keeps the changes for [Open] to go on from.
func (x *Index) Close() {
	x.recent = recent{} // it points into the file
	x.file.close()
}

// Suspend is [Index.Close] for a caller who will soon open it again: the file stays mapped.
func (x *Index) Suspend() { x.file.stamp.close() }

// longJournal is where a copy of the changes, which shares all that stays the same, becomes cheaper
// than noting each further one.
const longJournal = 4096

// A journal is an undo log, from the start of the outermost [Index.Try] that is running.
type journal struct {
	undos  []undo
	depth  int
	copied bool // the last undo is a copy, which covers all that has been set since
}

// An undo is what the changes held for a key before it was set, or else all that they held.
type undo struct {
	key     string
	value   []byte
	existed bool
	all     *overlay
}

func (j *journal) begin() (start int) {
	j.depth, j.copied = j.depth+1, false
	return len(j.undos)
}

func (j *journal) end() {
	if j.depth--; j.depth == 0 {
		clear(j.undos)
		j.undos = j.undos[:0]
	}
}

// note follows a change to c.
func (j *journal) note(c *overlay, u undo) {
	if j.depth == 0 || j.copied {
		return
	}
	j.undos = append(j.undos, u)
	if len(j.undos)%longJournal == 0 {
		j.undos, j.copied = append(j.undos, undo{all: c.Copy()}), true
	}
}

// rewind returns the changes as they were at a start.
func (j *journal) rewind(c *overlay, start int) *overlay {
	for _, u := range slices.Backward(j.undos[start:]) {
		switch {
		case u.all != nil:
			c = u.all
		case u.existed:
			c.Set(u.key, u.value)
		default:
			c.Delete(u.key)
		}
	}
	j.undos, j.copied = j.undos[:start], false
	return c
}
