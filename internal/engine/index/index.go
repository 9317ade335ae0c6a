// Package index keeps the rules' tables on bbolt. It is derived data: deleting it loses nothing.
//
// Changes gather in memory, over a read-only view of the file, until [Index.Flush];
// [Index.Leave] hands a few of them from one process to the next. A wrong entry could get a wrong
// record sealed for ever, so each one carries a checksum, a miss checks the entries on both sides,
// each page on the way is checked, and no writer opens a file that anything but irin has touched.
package index

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"github.com/irin/irin/internal/rules/table"
)

// An Index implements [table.Tables]. It is for one goroutine, which runs it under [Catch].
type Index struct {
	file    file
	changes *changes
	recent  recent
	dirty   bool // the changes are not as they were read or left
	views   bool
	journal journal
}

// changes maps a key to its new value, or to nil if it was deleted.
type changes = btree.Map[string, []byte]

// Scratch returns an empty index that spills to a nameless temporary file.
func Scratch(views bool) *Index { return &Index{changes: new(changes), views: views} }

// HasViews implements [table.Tables].
func (x *Index) HasViews() bool { return x.views }

// Get implements [table.Tables].
func (x *Index) Get(key table.Key) ([]byte, bool) {
	known := x.recent.slot(key)
	if known.key != string(key) {
		name := string(key)
		value, changed := x.changes.Get(name)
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
	// Most entries of a busy store's views never reach the file. Were their deletions kept, every
	// scan would have to step over them.
	if x.set(key, nil); x.file.get(key) == nil {
		x.changes.Delete(string(key))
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
		changed := x.changes.Iter()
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
func (x *Index) Pending() int { return x.changes.Len() }

func (x *Index) set(key table.Key, value []byte) {
	known := x.recent.slot(key)
	if known.key != string(key) {
		known.key = string(key)
	}
	known.value, x.dirty = value, true
	before, existed := x.changes.Set(known.key, value)
	x.journal.note(x.changes, undo{key: known.key, value: before, existed: existed})
}

// Try runs f, and takes back its changes if it fails.
func (x *Index) Try(f func() error) error {
	start := x.journal.begin()
	err := f()
	if err != nil {
		x.recent, x.changes = recent{}, x.journal.rewind(x.changes, start)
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
	if err := x.file.write(x.changes, certain); err != nil {
		return err
	}
	x.changes, x.dirty = new(changes), false
	return nil
}

// Close releases the file, and keeps the changes for [Open] to go on from.
func (x *Index) Close() {
	x.recent = recent{} // it points into the file
	x.file.close()
}

// Pause is [Index.Close] for a caller who will soon open it again: the file stays mapped.
func (x *Index) Pause() { x.file.stamp.close() }
