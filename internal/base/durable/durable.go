// Package durable writes files so that they survive a power cut.
//
// A file's bytes are safe once the file is flushed, and its name once its folder is. A file is
// written under a temporary name and renamed, so that a crash leaves all of it or none.
package durable

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile puts data at path, replacing what is there.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return Copy(path, bytes.NewReader(data), mode)
}

// Copy is [WriteFile] for a stream.
func Copy(path string, r io.Reader, mode fs.FileMode) error {
	return write(filepath.Dir(path), r, mode, func() string { return path })
}

// WriteByHash copies r into dir, which it makes if need be, under the name of its SHA-256.
func WriteByHash(dir string, r io.Reader) (sum [sha256.Size]byte, size int64, err error) {
	if err := Mkdir(dir); err != nil {
		return sum, 0, err
	}
	hash := sha256.New()
	var count counter
	err = write(dir, io.TeeReader(r, io.MultiWriter(hash, &count)), 0o600, func() string {
		hash.Sum(sum[:0])
		return filepath.Join(dir, hex.EncodeToString(sum[:]))
	})
	return sum, int64(count), err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func write(dir string, r io.Reader, mode fs.FileMode, path func() string) error {
	file, err := os.CreateTemp(dir, tempPrefix)
	if err != nil {
		return err
	}
	defer file.Close()               // Sync has said all there is to say, and the lock must outlast the rename.
	_ = flock(file, syscall.LOCK_EX) // where this fails, so does [Abandoned]
	_, err = io.Copy(file, r)
	if err == nil {
		err = file.Chmod(mode)
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = renameShared(file.Name(), path())
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Rename moves a flushed file and flushes its new folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// Mkdir makes a private folder, and any that are missing above it.
func Mkdir(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = Mkdir(parent); err == nil {
			err = os.Mkdir(dir, 0o700)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Also when the folder was there: whoever made it may have died before this flush.
	return SyncDir(parent)
}

// SyncDir flushes the names in a folder.
func SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Denied reports whether err says that a file may not be opened so, or that its file system is read-only.
func Denied(err error) bool { return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) }

// Nameless returns a temporary file that leaves nothing behind, however the process ends.
func Nameless() (*os.File, error) {
	file, err := os.CreateTemp("", "irin-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Full reports whether err says that a file system, or the user's quota on it, has no room.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
