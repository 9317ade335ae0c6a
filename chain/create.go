package chain

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/internal/base/durable"
)

// pendingFile is made first and becomes the chain last. So a folder that has it and no chain holds
// a creation that died, and nothing else that lacks a chain is ever overwritten.
const pendingFile = ChainFile + ".new"

// ErrNotEmpty is the cause when a log is to be created among other files.
var ErrNotEmpty = errors.New("the folder is not empty")

// Create makes a log in dir, which must be empty or absent, with the genesis record and then any
// other bodies. It fails with [fs.ErrExist] if there is a log already. It calls prepare, if that is
// not nil, to write the files that must be in the folder before the log is.
func Create(dir string, key crypto.Signer, at int64, g Genesis, bodies []Body, prepare func() error) (err error) {
	lines, tip, err := firstCommits(key, at, g, bodies)
	if err != nil {
		return err
	}
	if err := durable.Mkdir(dir); err != nil {
		return err
	}
	// Once before the lock, so that a refusal leaves no lock file in somebody's folder.
	if err := checkUnused(dir); err != nil {
		return err
	}
	lock, err := Acquire(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	if err := checkUnused(dir); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // A folder needs its search bit.
		return err
	}
	pending := filepath.Join(dir, pendingFile)
	if err := os.WriteFile(pending, nil, 0o600); err != nil {
		return err
	}
	if err := durable.WriteFile(pending, lines, 0o600); err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(); err != nil {
			return err
		}
	}
	if err := durable.WriteFile(filepath.Join(dir, HeadFile), tip.Head().Bytes(), 0o600); err != nil {
		return err
	}
	return durable.Rename(pending, filepath.Join(dir, ChainFile))
}

func firstCommits(key crypto.Signer, at int64, g Genesis, bodies []Body) (lines []byte, tip Tip, err error) {
	genesis, err := NewBody(g.Kind(), g)
	if err != nil {
		return nil, tip, err
	}
	for _, group := range [][]Body{{genesis}, bodies} {
		if len(group) == 0 {
			continue
		}
		commit := NewCommit(tip)
		for _, body := range group {
			if err := commit.Add(at, body); err != nil {
				return nil, tip, err
			}
		}
		sealed, err := commit.Seal(key)
		if err != nil {
			return nil, tip, err
		}
		lines, tip = append(lines, sealed...), commit.Tip()
	}
	return lines, tip, nil
}

func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has(ChainFile) {
		return &fs.PathError{Op: "create", Path: filepath.Join(dir, ChainFile), Err: fs.ErrExist}
	}
	for _, entry := range entries {
		if name := entry.Name(); name != LockFile && name != "lost+found" && !has(pendingFile) {
			return fmt.Errorf("%w: it holds %q", ErrNotEmpty, name)
		}
	}
	return nil
}
