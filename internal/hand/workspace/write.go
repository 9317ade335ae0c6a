package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/irin/irin/internal/hand/git/gitpatch"
)

var errDamaged = errors.New("its content is damaged")

// write gives a path its new content. It has the clean content now, and the given mode.
func (a *applier) write(path string, e gitpatch.Entry, f form, now version, mode fs.FileMode) error {
	content, size, err := newContent(e, now)
	if err != nil {
		return err
	}
	if a.content += size; size > maxPatch || a.content > maxContent || e.New.Mode == gitpatch.Link && size > 4096 {
		return errors.New("it is too large")
	}
	if err := a.makeRoom(path, now); err != nil {
		return err
	}
	if e.New.Mode == gitpatch.Link {
		target, err := io.ReadAll(io.LimitReader(content, size))
		if err != nil {
			return err
		}
		return errors.Join(checkID(e, inMemory(target)), a.root.Symlink(string(target), path))
	}
	// Writing over a file costs the kernel far less than removing it and making another.
	flags := os.O_RDWR | os.O_CREATE | os.O_EXCL
	if now.isFile() {
		if flags = os.O_RDWR; mode&0o600 != 0o600 {
			if err := a.root.Chmod(path, 0o600); err != nil {
				return err
			}
		}
	}
	file, err := a.root.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(file, content, size); err == nil {
		err = checkID(e, io.NewSectionReader(file, 0, size))
	}
	if err == nil && f.Rewrites() {
		size, err = a.smudge(file, size, f)
	}
	return errors.Join(err, file.Truncate(size), file.Chmod(permissions(e, mode)), file.Close())
}

func newContent(e gitpatch.Entry, now version) (content io.Reader, size int64, err error) {
	if e.Binary && !e.IsDelta {
		content, err = e.Content()
		return content, e.Size, err
	}
	if size := now.content.Size(); size > maxInMemory || size > 2*maxText && !e.IsDelta {
		return nil, 0, gitpatch.ErrConflict
	}
	text, err := readAll(now.content)
	if err == nil && e.IsDelta {
		text, err = e.Rebuild(text, maxInMemory)
	} else if err == nil {
		text, err = e.Edit(text)
	}
	return inMemory(text), int64(len(text)), err
}

// smudge converts the clean content at the start of a file, as git does. It returns the new size.
func (a *applier) smudge(file *os.File, size int64, f form) (int64, error) {
	if size > maxInMemory {
		return 0, errConverted
	}
	clean, err := readAll(io.NewSectionReader(file, 0, size))
	if err != nil {
		return 0, err
	}
	id, err := gitpatch.ID(f.hash, inMemory(clean))
	if err != nil {
		return 0, err
	}
	n, err := file.WriteAt(f.Smudge(clean, id), 0)
	a.content += int64(n) - size
	return int64(n), err
}

// checkID checks what a binary entry gave. Hunks may rightly give something else, in a file that was edited.
func checkID(e gitpatch.Entry, content *io.SectionReader) error {
	if !e.Binary {
		return nil
	}
	id, err := gitpatch.ID(e.Hash(), content)
	if err == nil && id != e.New.ID {
		err = errDamaged
	}
	return err
}

// makeRoom makes the folders above a path, and removes a link or an empty folder from it.
func (a *applier) makeRoom(path string, now version) error {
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
	if a.applied[path] = true; now.isFile() {
		return nil
	} else if now.mode == gitpatch.Absent {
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
