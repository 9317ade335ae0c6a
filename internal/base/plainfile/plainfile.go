// Package plainfile reads files that someone else may have swapped for a FIFO, a device or something huge.
package plainfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// An Opener is os.OpenFile, or that method of an os.Root.
type Opener func(name string, flag int, perm fs.FileMode) (*os.File, error)

// NoLink is an [Opener] that refuses a symlink.
func NoLink(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag|syscall.O_NOFOLLOW, perm)
}

// ErrTooLarge refuses a file that is over [Read]'s limit.
var ErrTooLarge = errors.New("too large")

// Open opens a plain file to read it, and does not wait if it finds a FIFO instead.
func Open(open Opener, name string) (*os.File, fs.FileInfo, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file", name)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// Read returns the content of a plain file of at most limit bytes.
func Read(open Opener, name string, limit int64) ([]byte, error) {
	file, info, err := Open(open, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is %w: it has over %d bytes", name, ErrTooLarge, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}
