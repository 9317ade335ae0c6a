package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/git/gitignore"
	"github.com/irin/irin/internal/hand/git/gitindex"
	"github.com/irin/irin/internal/hand/git/gitpatch"
)

// A change is a file or link that is not as it was.
type change struct {
	path     string // from the folder
	old      *node  // nil if it is new
	mode     fs.FileMode
	size     int64
	deleted  bool
	onlyMode bool
	needs    []*change // the deletions that make room for it
	kept     *node     // an earlier step's version, which stands in for the hand's
	entry    []byte    // its part of the patch, if it has one
	raw      bool
}

// A comparison finds the changes in a copy. It goes by content, as a hand can set any time.
type comparison struct {
	*Workspace
	ctx     context.Context
	patch   *Patch
	changes []*change // each after those that it needs
	added   int       // the new files and folders so far
	pathSum int       // and the length of their paths
	buffers [2][]byte
}

// A place is a folder in the copy.
type place struct {
	root    *os.Root
	path    string // from the top folder, empty or ending in a slash
	scope   scope
	needs   []*change
	waiting int // the new names that the folders above it hold in memory
}

// enter opens a folder of the copy that Lstat has found, whatever mode the hand gave it.
func enter(root *os.Root, name string, mode fs.FileMode) (*os.Root, error) {
	if mode&0o500 != 0o500 {
		if err := root.Chmod(name, 0o700); err != nil {
			return nil, err
		}
	}
	return root.OpenRoot(name)
}

// plainIn is an opener for a folder of the copy, which follows no link.
func plainIn(root *os.Root) plainfile.Opener {
	return func(name string, flag int, perm fs.FileMode) (*os.File, error) {
		if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
			return nil, fs.ErrNotExist
		}
		return root.OpenFile(name, flag, perm)
	}
}

// maxHandsIndex has room for some 300,000 files.
const maxHandsIndex = 32 << 20

// handsIndex returns what the hand's git tracks, which may be more than before. A broken or huge index
// tracks nothing, which loses only the ignored files that the hand added by force.
func handsIndex(root *os.Root, repo *repository) *gitindex.Index {
	index, err := gitindex.Read(repo.Hash, func(name string) ([]byte, error) {
		return plainfile.Read(plainIn(root), ".git/"+name, maxHandsIndex)
	})
	if err != nil {
		return nil
	}
	return index
}

// list returns the names in a folder of the copy, but no more than limit.
func list(root *os.Root, limit int) (names []string, err error) {
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for len(names) < limit && err == nil {
		var more []string
		more, err = dir.Readdirnames(1024)
		names = append(names, more...)
	}
	if errors.Is(err, io.EOF) {
		return names, nil
	}
	if err == nil {
		err = errTooMany
	}
	return names, err
}

// folder compares a folder with its node, which is nil if the folder is new.
func (c *comparison) folder(at place, old *node) {
	rules, _ := plainfile.Read(plainIn(at.root), ".gitignore", gitignore.MaxSize)
	at.scope = at.scope.with(rules)
	var known []*node
	if old != nil {
		known = old.children
	}
	names, err := list(at.root, len(known)+max(maxNew-c.added-at.waiting, 1))
	if err != nil {
		c.patch.omit(at.path+"...", err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return old.child(name) != nil })
	slices.Sort(names)
	at.waiting += len(names)
	for _, child := range known {
		c.name(at, child.name, child)
	}
	for _, name := range names {
		c.name(at, name, nil)
	}
}

// name compares what has a name now with what had it.
func (c *comparison) name(at place, name string, old *node) {
	if name == ".git" || c.ctx.Err() != nil {
		return
	}
	path := at.path + name
	if old != nil && old.role == ignored {
		if at.scope.index.Tracks(at.scope.dir+name, true) {
			c.patch.omit(path, errWasIgnored)
		}
		return
	}
	info, err := at.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.delete(path, old)
		return
	case err != nil:
		c.patch.omit(path, err)
		return
	case old != nil && old.role == watched && old.mode.IsDir() && info.IsDir():
		c.subfolder(at, info, old)
		return
	case old != nil && old.role == watched && !old.mode.IsDir() && gitpatch.ModeOf(info.Mode()) != gitpatch.Absent:
		c.file(at, info, old)
		return
	}
	first := len(c.changes)
	if c.delete(path, old); old != nil {
		at.needs = slices.Clone(c.changes[first:])
	}
	if !c.applied[path] && at.scope.ignores(name, info.IsDir()) {
		return
	}
	if err := c.checkNew(path, info, old); err != nil {
		c.patch.omit(path, err)
	} else if info.IsDir() {
		c.subfolder(at, info, nil)
	} else {
		c.file(at, info, nil)
	}
}

// checkNew says why something cannot be added in the place of old, which may be nil.
func (c *comparison) checkNew(path string, info fs.FileInfo, old *node) error {
	c.added, c.pathSum = c.added+1, c.pathSum+len(path)
	switch {
	case c.added > maxNew || c.pathSum > maxPatch/4:
		c.added = maxNew
		return errTooMany
	case !info.IsDir() && gitpatch.ModeOf(info.Mode()) == gitpatch.Absent:
		return errSpecial
	case tooLong(path):
		return errTooDeep
	case old != nil && !old.removable() && (old.role != watched || len(old.children) > 0): // Git does replace an empty folder.
		return errInTheWay
	}
	return nil
}

func tooLong(path string) bool { return len(path) > maxPath || strings.Count(path, "/") > maxDepth }

// removable reports whether a patch can remove a node. Git removes a folder only along with its last file.
func (n *node) removable() bool {
	if n.role != watched || n.repo != nil || n.mode.IsDir() && len(n.children) == 0 {
		return false
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.removable() })
}

func (c *comparison) subfolder(at place, info fs.FileInfo, old *node) {
	root, err := enter(at.root, info.Name(), info.Mode())
	if err != nil {
		c.patch.omit(at.path+info.Name(), err)
		return
	}
	defer func() { _ = root.Close() }()
	inner := place{root: root, path: at.path + info.Name() + "/", scope: at.scope.enter(info.Name()), needs: at.needs, waiting: at.waiting}
	if old != nil && old.repo != nil {
		inner.scope = old.repo.scope
		inner.scope.index = handsIndex(root, old.repo)
	}
	c.folder(inner, old)
}

// delete notes that all that was watched at a path has gone.
func (c *comparison) delete(path string, old *node) {
	if old == nil || old.role != watched || old.name == ".git" {
		return
	}
	if !old.mode.IsDir() {
		c.changes = append(c.changes, &change{path: path, old: old, deleted: true})
	}
	for _, child := range old.children {
		c.delete(path+"/"+child.name, child)
	}
}

func (c *comparison) file(at place, info fs.FileInfo, old *node) {
	ch := &change{path: at.path + info.Name(), old: old, mode: info.Mode(), size: info.Size(), needs: at.needs}
	var err error
	if ch.mode.IsRegular() && ch.mode&0o400 == 0 {
		err = at.root.Chmod(info.Name(), ch.mode.Perm()|0o400)
	}
	if err == nil && old != nil && old.size == ch.size && old.mode.Type() == ch.mode.Type() {
		ch.onlyMode, err = c.sameContent(at.root, info, old)
	}
	if err != nil {
		c.patch.omit(ch.path, err)
	} else if !ch.onlyMode || gitpatch.ModeOf(old.mode) != gitpatch.ModeOf(ch.mode) {
		c.changes = append(c.changes, ch)
	}
}

func (c *comparison) sameContent(root *os.Root, info fs.FileInfo, old *node) (bool, error) {
	now, done, err := openContent(root, info.Name(), info.Mode())
	if err != nil {
		return false, err
	}
	defer done()
	before := c.snapshot.archive.content(old)
	for left := old.size; left > 0; {
		n := min(left, int64(len(c.buffers[0])))
		_, errBefore := io.ReadFull(before, c.buffers[0][:n])
		_, errNow := io.ReadFull(now, c.buffers[1][:n])
		if err := errors.Join(errBefore, errNow, c.ctx.Err()); err != nil || !bytes.Equal(c.buffers[0][:n], c.buffers[1][:n]) {
			return false, err
		}
		left -= n
	}
	return true, nil
}
