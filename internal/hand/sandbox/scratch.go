package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/realpath"
)

// All of a sandbox's files are in one private folder, in these parts.
const (
	homePart      = "home"
	tmpPart       = "tmp" // the command's /tmp, with namespaces
	workspacePart = "work"
	inputsPart    = "inputs"
	layersPart    = "layers" // where the changes to lent folders go
)

const (
	scratchPrefix = "irin-scratch-"
	scratchMode   = 0o700
)

func makeScratch(hidden []string) (string, error) {
	parent, err := realpath.Of(os.TempDir())
	if err != nil {
		return "", err
	}
	if withinAny(parent, hidden) {
		return "", fmt.Errorf("%q is hidden from the command; set TMPDIR to another folder", parent)
	}
	folder, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(folder, homePart), scratchMode); err != nil {
		return "", errors.Join(err, os.Remove(folder))
	}
	return folder, nil
}

func isScratch(path string) bool {
	return filepath.IsAbs(path) && strings.HasPrefix(filepath.Base(path), scratchPrefix)
}

// removeTree removes a tree that nothing is writing, whatever its modes and depth. It moves each
// folder up to the top before emptying it, so paths stay short and no descriptors pile up.
// It follows no symlink and enters no mount point. It removes all it can and returns the first error.
func removeTree(root string) error {
	if err := os.Remove(root); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	first := os.Chmod(root, scratchMode)
	for pending := []string{root}; len(pending) > 0; pending = pending[1:] {
		dir := pending[0]
		names, err := readNames(dir)
		first = cmp.Or(first, err)
		for _, name := range names {
			moved, err := removeOrHoist(filepath.Join(dir, name), root)
			first = cmp.Or(first, err)
			if moved != "" {
				pending = append(pending, moved)
			}
		}
		if dir != root {
			err := os.Remove(dir)
			first = cmp.Or(first, err)
		}
	}
	err := os.Remove(root)
	return cmp.Or(first, err)
}

// removeOrHoist removes path or, if it is a folder with contents, moves it into root and says where.
func removeOrHoist(path, root string) (moved string, err error) {
	if err := os.Remove(path); !errors.Is(err, unix.ENOTEMPTY) {
		return "", err
	}
	if err := os.Chmod(path, scratchMode); err != nil {
		return "", err
	}
	moved = filepath.Join(root, strconv.FormatUint(rand.Uint64(), 36)) //nolint:gosec // it must be unique, not secret
	if err := os.Rename(path, moved); err != nil {
		return "", err
	}
	return moved, nil
}

// OpenFile opens a file of the wanted type, 0 for a plain one, by its path within the scratch folder.
// The command can make anything of that folder, so this follows no link out of it and never blocks.
func (box *Sandbox) OpenFile(name string, flag int, want fs.FileMode) (*os.File, error) {
	root, err := os.OpenRoot(box.Scratch())
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // nothing is written through it
	file, err := root.OpenFile(name, flag|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Mode().Type() != want {
		return nil, errors.Join(fmt.Errorf("%s is not a plain file", filepath.Base(name)), file.Close())
	}
	return file, nil
}

// Scratch returns the real path of the command's HOME and TMPDIR, which is the same inside and outside.
func (box *Sandbox) Scratch() string { return filepath.Join(box.folder, homePart) }

// addPart makes a part of the sandbox's folder, which the command sees at the path inside, or else where it is.
func (box *Sandbox) addPart(name, inside string, a access) (string, error) {
	dir := filepath.Join(box.folder, name)
	if err := os.Mkdir(dir, scratchMode); err != nil {
		return "", err
	}
	if box.view != nil {
		box.view.own = append(box.view.own, entry{kind: entryTree, path: cmp.Or(inside, dir), source: dir, access: a})
	}
	return dir, nil
}

// Inputs makes a folder for the caller to fill, which the command can only read.
func (box *Sandbox) Inputs() (dir string, err error) { return box.addPart(inputsPart, "", mayRead) }
