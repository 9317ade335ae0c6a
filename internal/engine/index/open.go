package index

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
)

const (
	// Version must be raised whenever the tables' layout changes, so that older indexes are rebuilt.
	Version = 30
	// Layout is the version, and a hash of the tables that it builds from the stores in testdata. A test
	// computes it, and so fails when the layout has changed.
	Layout = "30:6e08edc9acf9f5c0"
)

// The index's names in a store.
const (
	File      = "index.db"
	StampFile = "index.stamp"
)

// Open opens the index of a store whose lock the caller holds. found describes the chain file now.
// earlier is this process's previous Index, or nil. If the file has not been written since, the new
// Index takes over its overlay.
//
// readOnly is why the store cannot be written, or nil. If it is set, nothing in dir is changed, and a
// flush goes to a temporary copy of the file.
func Open(dir string, found chain.Mark, readOnly error, earlier *Index) (*Index, error) {
	if earlier != nil {
		defer earlier.file.close()
	}
	s, err := openStamp(dir, readOnly)
	if err != nil {
		return nil, err
	}
	s.compareChain(found, earlier)
	x := &Index{file: file{path: filepath.Join(dir, File), stamp: s}, overlay: newOverlay(0), views: true}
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
		x.file.reuse(&earlier.file)
		fallthrough
	case earlier != nil && earlier.file.private == x.file.private && earlier.file.generation == x.file.generation:
		x.overlay, x.packing, x.dirty = earlier.overlay, earlier.packing, earlier.dirty
		x.file.setDrafts(earlier.file.drafts)
	case x.file.tree != nil:
		x.loadPending()
	}
	return x, nil
}

// OpenStepwise opens the tables that an auditor keeps in dir, whose lock the caller holds. They have no views.
// To bound its memory, a flush is not atomic: a crash may leave only the changes to the lowest keys.
func OpenStepwise(dir string) (*Index, error) {
	x, err := Open(dir, chain.Mark{}, nil, nil)
	if err != nil {
		return nil, err
	}
	if x.views, x.file.stepwise = false, true; x.ReadOnly() {
		x.Close()
		return nil, x.file.stamp.readOnly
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
		s.markWritten(f.path, f.generation)
	case storeReadOnly && s.index.size == info.Size() && s.index != markOf(info):
		// Copying a store usually changes the file's time. A reader cannot save a rebuilt index, so it accepts that.
		if f.open(); f.generation != s.generation {
			Damaged("it is not the one that the stamp names")
		}
	case s.index != markOf(info):
		Damaged("it is not as irin left it")
	case earlier != nil && earlier.file.tree != nil && earlier.file.generation == s.generation && !earlier.file.private:
		f.reuse(&earlier.file)
	default:
		f.open()
	}
}

func (f *file) reuse(earlier *file) {
	f.disconnect()
	f.tree, f.generation, earlier.tree = earlier.tree, earlier.generation, nil
	f.scratch, f.private, earlier.scratch = earlier.scratch, earlier.private, nil
}

// ReadOnly reports whether a store's index is one whose files this process does not write.
func (x *Index) ReadOnly() bool { return x.file.stamp.readOnly != nil }

// Reset empties a store's index, and deletes its file. If it may not, it goes on without the file.
func (x *Index) Reset() {
	x.packing.wait()
	f := &x.file
	f.disconnect()
	f.setDrafts(drafts{})
	_ = f.scratch.Close()
	x.overlay, x.packing, f.scratch, f.generation, f.stamp.index = newOverlay(0), nil, nil, 0, mark{}
	if !x.ReadOnly() {
		f.stamp.readOnly = os.RemoveAll(f.path)
	}
	f.private = x.ReadOnly()
}
