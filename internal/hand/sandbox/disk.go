package sandbox

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A diskMeter measures how much a sandbox's folder has grown. A walk of a large workspace is slow, so between
// walks it asks only how much the whole file system has grown, which the folder cannot have outdone.
type diskMeter struct {
	folder  string
	atStart int64

	grown      int64 // at the last walk
	systemUsed usage // the least since the last walk that saw everything, as others' deletions would hide growth
	nextWalk   time.Time
}

// A usage is what is taken of a file system.
type usage struct{ bytes, files int64 }

func newDiskMeter(folder string) (d *diskMeter, err error) {
	d = &diskMeter{folder: folder, systemUsed: usageOf(folder), nextWalk: time.Now().Add(walkEvery)}
	var w walk
	err = w.folder(unix.AT_FDCWD, folder, 0)
	d.atStart = w.bytes
	return d, err
}

func usageOf(path string) usage {
	var fs unix.Statfs_t
	_ = unix.Statfs(path, &fs)                                                            // if this fails, the regular walks still count
	return usage{int64(fs.Blocks-fs.Bfree) * int64(fs.Bsize), int64(fs.Files - fs.Ffree)} //nolint:unconvert // a uint32 on macOS
}

// walkEvery catches growth that was hidden by others' deletions.
const walkEvery = 500 * time.Millisecond

// measure returns the growth at the last walk, and the most that it can be now. It walks again if that is over the limit.
func (d *diskMeter) measure(limit int64, deleted func() int64, isLast bool) (grown, bound int64, err error) {
	began, now := time.Now(), usageOf(d.folder)
	d.systemUsed = usage{min(d.systemUsed.bytes, now.bytes), min(d.systemUsed.files, now.files)}
	bound = d.grown + now.bytes - d.systemUsed.bytes + (now.files-d.systemUsed.files)*minFileSize
	if bound <= limit && began.Before(d.nextWalk) && !isLast {
		return d.grown, bound, nil
	}
	w := walk{unlock: bound > limit || isLast && limit != noLimit}
	err = w.folder(unix.AT_FDCWD, d.folder, 0)
	grown = max(0, w.bytes+deleted()-d.atStart)
	d.nextWalk = time.Now().Add(max(walkEvery, idleShare*time.Since(began)))
	if !w.wasLockedOut {
		d.grown, d.systemUsed, bound = grown, now, grown
	}
	return grown, max(grown, bound), err
}

// A walk adds up a tree that a hostile command is changing. It follows no symlink and opens only folders.
type walk struct {
	// unlock opens a folder whose mode forbids that, by changing it. The command may notice, so it is a last resort.
	unlock bool

	bytes        int64
	wasLockedOut bool
	linked       map[uint64]bool // the inodes with several names that are counted already
}

// maxDepth bounds the descriptors that a walk holds.
const maxDepth = 1000

func (w *walk) folder(parent int, name string, depth int) error {
	if depth > maxDepth {
		return &LimitError{Disk, "it nested folders too deeply for its use of the disk to be measured"}
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return w.explain(err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		for _, name := range names {
			if err := w.entry(fd, name, depth); err != nil {
				return err
			}
		}
		if err != nil {
			return w.explain(err)
		}
	}
}

func (w *walk) entry(dir int, name string, depth int) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return w.explain(err)
	}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if stat.Nlink > 1 && !isDir {
		if w.linked[stat.Ino] {
			return nil
		}
		if w.linked == nil {
			w.linked = map[uint64]bool{}
		}
		w.linked[stat.Ino] = true
	}
	w.bytes += max(stat.Blocks*512, minFileSize)
	if !isDir {
		return nil
	}
	if w.unlock && stat.Mode&0o500 != 0o500 {
		unlockFolder(dir, name)
	}
	return w.folder(dir, name, depth+1)
}

// explain returns nil for the errors that come of a tree that is changing or locked.
func (w *walk) explain(err error) error {
	if errors.Is(err, unix.EACCES) {
		w.wasLockedOut = true
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return err
}
