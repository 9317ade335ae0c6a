package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/irin/irin/internal/hand/git/gitpatch"
)

// ErrDoesNotApply marks a patch that is malformed, is past a limit, or does not fit the folder.
var ErrDoesNotApply = errors.New("the patch does not apply")

// Apply changes a workspace that no hand has used yet. It passes over files that are already as the
// patch would make them. The workspace's own patch then includes this one. After an error, drop the workspace.
func (w *Workspace) Apply(ctx context.Context, patch io.Reader) error {
	return w.apply(ctx, patch, &applier{from: Step{Dir: w.snapshot.dir}, prefix: w.snapshot.prefix})
}

func (w *Workspace) apply(ctx context.Context, patch io.Reader, a *applier) error {
	var whole bytes.Buffer
	if sized, ok := patch.(interface{ Len() int }); ok { // Growing step by step would take twice the memory.
		whole.Grow(min(sized.Len(), maxPatch) + bytes.MinRead)
	}
	if _, err := whole.ReadFrom(io.LimitReader(patch, maxPatch+1)); err != nil {
		return err
	}
	if whole.Len() > maxPatch {
		return fmt.Errorf("%w: it is over %d MiB", ErrDoesNotApply, maxPatch>>20)
	}
	root, err := os.OpenRoot(filepath.Join(w.host, w.snapshot.below))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	a.Workspace, a.root, a.deleted, a.written, a.folders = w, root, map[string]bool{}, map[string]bool{}, map[string]bool{}
	raw, others := cutRaw(whole.Bytes())
	if err := a.applyAll(ctx, others); err != nil {
		return err
	}
	a.raw, a.prefix = true, ""
	return a.applyAll(ctx, raw)
}

func (a *applier) applyAll(ctx context.Context, rest []byte) (err error) {
	for len(rest) > 0 && ctx.Err() == nil {
		var entry gitpatch.Entry
		if entry, rest, err = gitpatch.Next(rest); err != nil {
			return fmt.Errorf("%w: %w", ErrDoesNotApply, err)
		}
		if err := a.entry(entry); isMachines(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w to %+.200q: %w", ErrDoesNotApply, entry.Path, err)
		}
	}
	return ctx.Err()
}

// isMachines reports whether an error is one that no patch within the limits causes.
func isMachines(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EROFS:
		return true
	default:
		return false
	}
}

type applier struct {
	*Workspace
	from   Step
	prefix string // of each path in the patch
	keeps  bool   // It records what it makes, for [Workspace.fallBack].
	raw    bool   // It has come to the raw entries.

	root             *os.Root
	deleted, written map[string]bool // so far. Each happens to a path only once, which bounds the work.
	folders          map[string]bool // known to be real ones
	added            int
	content          int64
}

func (a *applier) entry(e gitpatch.Entry) error {
	path, inside := strings.CutPrefix(e.Path, a.prefix)
	if !inside {
		return errOutside
	}
	if path, inside = a.from.locate(path, a.snapshot.dir); !inside {
		return nil
	}
	deletes := e.New.Mode == gitpatch.Absent
	switch last := a.snapshot.folder.lastOn(path); {
	case last.role != watched:
		return errors.New("the original has an ignored or withheld file there")
	case tooLong(path) && (e.Old.Mode == gitpatch.Absent || last.mode.IsDir()):
		return errTooDeep
	case a.written[path] || deletes && a.deleted[path]:
		return errors.New("it changes that file twice")
	}
	a.deleted[path], a.written[path] = deletes, !deletes
	f := rawForm(path)
	if !a.raw {
		f = a.snapshot.formOf(path)
		f.hash = e.Hash() // A nested repository may have another.
	}
	if err := a.change(path, e, f); err != nil || !a.keeps {
		return err
	}
	return a.keep(path)
}

func (a *applier) change(path string, e gitpatch.Entry, f form) error {
	mode, err := a.find(path)
	if err != nil {
		return err
	}
	now := version{gitpatch.ModeOf(mode), inMemory(nil)}
	if now.mode != gitpatch.Absent {
		var done func()
		if now.content, done, err = openContent(a.root, path, mode); err != nil {
			return err
		}
		defer done()
	}
	now, state, err := f.asExpected(now, e)
	if err != nil {
		return err
	}
	deletes := e.New.Mode == gitpatch.Absent
	fits := (now.mode == gitpatch.Absent) == (e.Old.Mode == gitpatch.Absent) && (now.mode == gitpatch.Link) == (e.Old.Mode == gitpatch.Link)
	switch {
	case deletes && !fits, state == e.New: // It has been applied.
		return nil
	case !fits || (deletes || e.Binary) && now.mode != gitpatch.Absent && state.ID != e.Old.ID:
		return gitpatch.ErrConflict
	case deletes:
		return a.remove(path)
	case e.Old.ID == e.New.ID && now.mode != gitpatch.Link:
		return a.root.Chmod(path, permissions(e, mode))
	}
	return a.write(path, e, f, now, mode)
}

// asExpected returns a file as an entry sees it. That is without its CRs, if the entry names it so.
func (f form) asExpected(now version, e gitpatch.Entry) (version, gitpatch.State, error) {
	now, err := f.clean(now)
	if err != nil {
		return now, gitpatch.State{}, err
	}
	names := func(s gitpatch.State) bool { return s.ID == e.Old.ID || s.ID == e.New.ID }
	state, err := f.state(now)
	if err != nil || names(state) {
		return now, state, err
	}
	if stored, err := f.cleanLineEnds(now); err == nil {
		if other, err := f.state(stored); err == nil && names(other) {
			return stored, other, nil
		}
	}
	return now, state, nil
}

// find returns the mode of what is at a path, or fs.ModeIrregular for nothing. It follows no link on the way.
func (a *applier) find(path string) (fs.FileMode, error) {
	if path == "." || a.folders[path] {
		return fs.ModeDir, nil
	}
	if above, err := a.find(filepath.Dir(path)); err != nil || !above.IsDir() {
		return fs.ModeIrregular, err
	}
	info, err := a.root.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ModeIrregular, nil
	} else if err != nil {
		return 0, err
	}
	if info.IsDir() {
		a.folders[path] = true
	}
	return info.Mode(), nil
}

// permissions returns those of a changed file. They stay as they were unless the patch changes them.
func permissions(e gitpatch.Entry, old fs.FileMode) fs.FileMode {
	if e.Old.Mode == e.New.Mode {
		return old.Perm()
	}
	return fs.FileMode(e.New.Mode).Perm()
}

// remove deletes a file, and as git does, the folders that this leaves empty.
func (a *applier) remove(path string) error {
	err := a.root.Remove(path)
	for path = filepath.Dir(path); err == nil && path != "." && a.root.Remove(path) == nil; path = filepath.Dir(path) {
		delete(a.folders, path)
	}
	return err
}
