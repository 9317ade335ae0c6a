package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/git"
)

// A Step says where an earlier patch was made. Its paths are real ones, in the original.
type Step struct {
	// Dir is the patch's folder. It may be the workspace's own, lie above that, or lie within it.
	Dir string
	// Except has the folders for which a later patch has the changes.
	Except []string
}

// Continue is [Workspace.Apply] for those changes of an earlier step that lie in the workspace's folder. If
// the hand then makes a change that the next patch must leave out, that patch has the step's version of the file.
func (w *Workspace) Continue(ctx context.Context, patch io.Reader, from Step) error {
	s := w.snapshot
	prefix := s.prefix
	if from.Dir != s.dir {
		if inner, ok := strings.CutPrefix(from.Dir, s.dir+"/"); ok && s.folder.lastOn(inner).role != watched {
			return nil // This folder's patch can have nothing of that one.
		}
		prefix = prefixOf(from.Dir, git.Find(from.Dir))
	}
	return w.apply(ctx, patch, &applier{from: from, prefix: prefix, keeps: true})
}

// prefixOf returns what `git apply` expects before a path in a folder. The repository may be nil.
func prefixOf(dir string, repo *git.Repository) string {
	if repo == nil {
		return ""
	}
	return strings.TrimPrefix(strings.TrimPrefix(dir+"/", repo.Top), "/")
}

// locate turns a path from the step's folder into one from dir. It is not ok if the change is to be passed over.
func (s Step) locate(path, dir string) (rel string, ok bool) {
	path = filepath.Join(s.Dir, path)
	rel, ok = strings.CutPrefix(path, dir+"/")
	return rel, ok && !slices.ContainsFunc(s.Except, func(later string) bool { return within(path, later) })
}

// keep records what a step's patch has made of a path.
func (a *applier) keep(path string) error {
	mode, err := a.find(path)
	if a.earlier[path] = nil; err != nil || mode.IsDir() || mode == fs.ModeIrregular {
		return err
	}
	n := &node{mode: mode}
	if a.earlier[path] = n; !mode.IsRegular() {
		target, err := a.root.Readlink(path)
		n.data, n.size = []byte(target), int64(len(target))
		return err
	}
	file, info, err := plainfile.Open(a.root.OpenFile, path)
	if err != nil {
		return err
	}
	n.offset, n.size, err = a.snapshot.archive.add(file, info.Size())
	return errors.Join(err, file.Close())
}

// fallBack turns a change into the one that an earlier step made, if there was one.
func (w *Workspace) fallBack(ch *change) bool {
	kept, ok := w.earlier[ch.path]
	if !ok || kept == nil && ch.old == nil {
		return false
	}
	if ch.kept, ch.deleted, ch.onlyMode, ch.size = kept, kept == nil, false, 0; kept != nil {
		ch.mode, ch.size = kept.mode, kept.size
	}
	return true
}
