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
	var whole bytes.Buffer
	if sized, ok := patch.(interface{ Len() int }); ok { // Growing step by step would take twice the memory.
		whole.Grow(min(sized.Len(), maxPatch) + bytes.MinRead)
	}
	if _, err := whole.ReadFrom(io.LimitReader(patch, maxPatch+1)); err != nil {
		return err
	}
	rest := whole.Bytes()
	if len(rest) > maxPatch {
		return fmt.Errorf("%w: it is over %d MiB", ErrDoesNotApply, maxPatch>>20)
	}
	root, err := os.OpenRoot(filepath.Join(w.host, w.snapshot.below))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	a := &applier{Workspace: w, root: root, deleted: map[string]bool{}, written: map[string]bool{}, folders: map[string]bool{}}
	for len(rest) > 0 && ctx.Err() == nil {
		var entry gitpatch.Entry
		if entry, rest, err = gitpatch.Next(rest); err != nil {
			return fmt.Errorf("%w: %w", ErrDoesNotApply, err)
		}
		if err := a.apply(entry); isMachines(err) {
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
	root             *os.Root
	deleted, written map[string]bool // so far. Each happens to a path only once, which bounds the work.
	folders          map[string]bool // known to be real ones
	added            int
	content          int64
}

func (a *applier) apply(e gitpatch.Entry) error {
	path, inside := strings.CutPrefix(e.Path, a.snapshot.prefix)
	deletes := e.New.Mode == gitpatch.Absent
	switch last := a.snapshot.folder.lastOn(path); {
	case !inside:
		return errOutside
	case last.role != watched:
		return errors.New("the original has an ignored or withheld file there")
	case tooLong(path) && (e.Old.Mode == gitpatch.Absent || last.mode.IsDir()):
		return errTooDeep
	case a.written[path] || deletes && a.deleted[path]:
		return errors.New("it changes that file twice")
	}
	a.deleted[path], a.written[path] = deletes, !deletes

	mode, err := a.find(path)
	if err != nil {
		return err
	}
	now := version{gitpatch.ModeOf(mode), inMemory(nil)}
	state := gitpatch.State{Mode: now.mode}
	if now.mode != gitpatch.Absent {
		var done func()
		if now.content, done, err = openContent(a.root, path, mode); err != nil {
			return err
		}
		defer done()
		if state.ID, err = gitpatch.ID(a.snapshot.hash, now.content); err != nil {
			return err
		}
	}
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
	return a.write(path, e, now, permissions(e, mode))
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

func (a *applier) write(path string, e gitpatch.Entry, now version, perm fs.FileMode) error {
	content, size, err := newContent(e, now)
	if err != nil {
		return err
	}
	if a.content += size; size > maxPatch || a.content > maxContent || e.New.Mode == gitpatch.Link && size > 4096 {
		return errors.New("it is too large")
	}
	if err := a.makeRoom(path, now.mode == gitpatch.Absent); err != nil {
		return err
	}
	if e.New.Mode == gitpatch.Link {
		target, err := io.ReadAll(io.LimitReader(content, size))
		if err != nil {
			return err
		}
		return errors.Join(a.checkID(e, inMemory(target)), a.root.Symlink(string(target), path))
	}
	file, err := a.root.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(file, content, size); err == nil {
		err = a.checkID(e, io.NewSectionReader(file, 0, size))
	}
	return errors.Join(err, file.Chmod(perm), file.Close())
}

func newContent(e gitpatch.Entry, now version) (content io.Reader, size int64, err error) {
	if e.Binary {
		content, err = e.Content()
		return content, e.Size, err
	}
	if now.content.Size() > 2*maxText {
		return nil, 0, gitpatch.ErrConflict
	}
	text, err := readAll(now.content)
	if err == nil {
		text, err = e.Edit(text)
	}
	return bytes.NewReader(text), int64(len(text)), err
}

// checkID checks what a binary entry gave. Hunks may rightly give something else, in a file that was edited.
func (a *applier) checkID(e gitpatch.Entry, content *io.SectionReader) error {
	if !e.Binary {
		return nil
	}
	id, err := gitpatch.ID(a.snapshot.hash, content)
	if err == nil && id != e.New.ID {
		err = errors.New("its content is damaged")
	}
	return err
}

// makeRoom makes the folders above a path, and removes the old file or an empty folder from it.
func (a *applier) makeRoom(path string, isNew bool) error {
	for i, c := range []byte(path) {
		if c != '/' {
			continue
		}
		// find has noted each folder that is there, so this fails at a link.
		if a.applied[path[:i]] = true; !a.folders[path[:i]] {
			if err := a.root.Mkdir(path[:i], 0o755); err != nil {
				return err
			}
			a.folders[path[:i]] = true
			a.added++
		}
	}
	if a.applied[path] = true; isNew {
		a.added++
	}
	if a.added > maxNew {
		return errTooMany
	}
	delete(a.folders, path)
	if err := a.root.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
