package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A writer locks its temporary file for as long as it has it, and shares a lock on the folder while it
// renames that file. With these, others can tidy a folder that is in use. The kernel frees both at a kill.

const tempPrefix = ".tmp-"

// IsTemporary reports whether a file's name is one that it has only while it is being written.
func IsTemporary(name string) bool { return strings.HasPrefix(name, tempPrefix) }

// flock takes a lock that lasts until the file is closed.
func flock(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// renameShared is [Rename], but never between the two steps of [RemoveOlder].
func renameShared(from, to string) error {
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = flock(dir, syscall.LOCK_SH) // where this fails, so does RemoveOlder
	err = os.Rename(from, to)
	if _ = flock(dir, syscall.LOCK_UN); err != nil {
		return err
	}
	return dir.Sync()
}

// RemoveOlder deletes a file unless it was written since a moment, or may be being written again just now.
// It does not flush the folder.
func RemoveOlder(path string, moment time.Time) (removed bool, _ error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if err := flock(dir, syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	info, err := os.Lstat(path)
	if err == nil && info.ModTime().Before(moment) {
		err = os.Remove(path)
		return err == nil, err
	}
	return false, UnlessMissing(err)
}

// Abandoned reports whether the writer of a temporary file has died.
func Abandoned(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	// A writer locks its file before the first byte, so an empty one may be newer than its lock.
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && (info.Size() > 0 || time.Since(info.ModTime()) > time.Hour) &&
		flock(file, syscall.LOCK_SH|syscall.LOCK_NB) == nil
}

// RemoveAbandoned deletes the temporary files that killed writers left in a folder.
func RemoveAbandoned(dir string) error {
	return EachName(dir, func(name string) error {
		if path := filepath.Join(dir, name); IsTemporary(name) && Abandoned(path) {
			return Remove(path)
		}
		return nil
	})
}

// Remove deletes a file for good, if it is there.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return UnlessMissing(err)
	}
	return SyncDir(filepath.Dir(path))
}

// EachName visits the names in a folder of any size, in no order. A missing folder has none.
func EachName(dir string, visit func(name string) error) error {
	file, err := os.Open(dir)
	if err != nil {
		return UnlessMissing(err)
	}
	defer file.Close()
	for {
		names, err := file.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for i := 0; err == nil && i < len(names); i++ {
			err = visit(names[i])
		}
		if err != nil {
			return err
		}
	}
}

// UnlessMissing returns err, unless that says that a file does not exist.
func UnlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
