package index

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
)

// Version changes whenever the tables' layout does, so that an index of another layout is rebuilt.
const Version = 14

// The index's names in a store.
const (
	File      = "index.db"
	StampFile = "index.stamp"
)

// Open opens the index of a store whose lock the caller holds, given its chain file as it is now.
// If the file is still as an earlier Index of this process left it, it goes on from that one's
// changes, and otherwise from those that were left.
//
// With readOnly, which is why the store cannot be written, it changes nothing there. A flush then
// goes to a temporary copy of the file.
func Open(dir string, found chain.Mark, readOnly error, earlier *Index) (*Index, error) {
	if earlier != nil {
		defer earlier.file.close()
	}
	s, err := openStamp(dir, readOnly)
	if err != nil {
		return nil, err
	}
	s.compareChain(found, earlier)
	x := &Index{file: file{path: filepath.Join(dir, File), stamp: s}, changes: new(changes), views: true}
	err = Catch(func() error { x.file.connect(earlier, readOnly != nil); return nil })
	if errors.Is(err, ErrDamaged) {
		err = nil
		x.Reset()
	}
	switch {
	case err != nil:
		x.Close()
		return nil, err
	case earlier != nil && earlier.file.private && x.ReadOnly():
		x.file.takeFrom(&earlier.file)
		fallthrough
	case earlier != nil && earlier.file.private == x.file.private && earlier.file.edition == x.file.edition:
		x.changes, x.dirty = earlier.changes, earlier.dirty
	case x.file.tree != nil:
		x.takeOver()
	}
	return x, nil
}

// connect opens a store's file, if there is one.
func (f *file) connect(earlier *Index, storeReadOnly bool) {
	s := f.stamp
	switch info, err := os.Stat(f.path); {
	case errors.Is(err, fs.ErrNotExist):
		s.index = mark{}
	case err != nil:
		Damaged(err)
	case s.index == writing:
		f.open()
		s.noteIndex(f.path, f.edition)
	case storeReadOnly && s.index.size == info.Size() && s.index != markOf(info):
		// Most ways of copying lose a file's time, and a reader would have to rebuild for every command.
		if f.open(); f.edition != s.edition {
			Damaged("it is not the one that the stamp names")
		}
	case s.index != markOf(info):
		Damaged("it is not as irin left it")
	case earlier != nil && earlier.file.tree != nil && earlier.file.edition == s.edition && !earlier.file.private:
		f.takeFrom(&earlier.file)
	default:
		f.open()
	}
}

func (f *file) takeFrom(earlier *file) {
	f.disconnect()
	f.tree, f.cursor, f.edition, earlier.tree = earlier.tree, earlier.cursor, earlier.edition, nil
	f.scratch, f.private, earlier.scratch = earlier.scratch, earlier.private, nil
}

// ReadOnly reports whether a store's index is one whose files this process does not write.
func (x *Index) ReadOnly() bool { return x.file.stamp.readOnly != nil }

// Reset empties a store's index, and deletes its file. If it may not, it goes on without the file.
func (x *Index) Reset() {
	f := &x.file
	f.disconnect()
	_ = f.scratch.Close()
	x.changes, x.recent, f.scratch, f.edition, f.stamp.index = new(changes), recent{}, nil, 0, mark{}
	if !x.ReadOnly() {
		f.stamp.readOnly = os.RemoveAll(f.path)
	}
	f.private = x.ReadOnly()
}
