package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An asker is the thread whose call the broker is answering, seen through /proc.
type asker struct{ dir, memory int }

func openAsker(thread int) (asker, error) {
	dir, err := unix.Open("/proc/"+strconv.Itoa(thread), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return asker{}, err
	}
	memory, err := unix.Openat(dir, "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		closeFD(dir)
		return asker{}, err
	}
	return asker{dir, memory}, nil
}

func (a asker) close() {
	closeFD(a.dir)
	closeFD(a.memory)
}

// read fills a value of fixed size from the asker's memory.
func (a asker) read(address uint64, value any) error {
	buf := make([]byte, binary.Size(value))
	if n, _ := unix.Pread(a.memory, buf, int64(address)); n != len(buf) {
		return unix.EFAULT
	}
	_, err := binary.Decode(buf, binary.NativeEndian, value)
	return err
}

func (a asker) readPath(address uint64) (string, error) {
	var buf [unix.PathMax]byte
	n, _ := unix.Pread(a.memory, buf[:], int64(address)) // short at the end of a mapping
	path, _, found := bytes.Cut(buf[:max(n, 0)], []byte{0})
	switch {
	case found:
		return string(path), nil
	case n == len(buf):
		return "", unix.ENAMETOOLONG
	}
	return "", unix.EFAULT
}

// A fileRef names a file as the *at calls do, in the asker's terms.
type fileRef struct {
	fd     int32  // a descriptor, or AT_FDCWD
	path   uint64 // the address of a path that starts there
	flags  uint32 // AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH
	noPath bool   // the file is fd itself
}

func byDescriptor(fd uint64) fileRef { return fileRef{fd: int32(fd), noPath: true} }

func byPathAt(fd, path, flags uint64) fileRef {
	return fileRef{fd: int32(fd), path: path, flags: uint32(flags)}
}

// open returns an O_PATH descriptor for the file that the asker means.
func (a asker) open(ref fileRef) (int, error) {
	if ref.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return 0, unix.EINVAL
	}
	if ref.noPath {
		return a.openDescriptor(ref.fd)
	}
	path, err := a.readPath(ref.path)
	if err != nil {
		return 0, err
	}
	if path == "" && ref.flags&unix.AT_EMPTY_PATH != 0 {
		return a.openStart(ref.fd)
	}
	follow := ref.flags&unix.AT_SYMLINK_NOFOLLOW == 0
	// libc changes a mode without following symlinks by way of such a path.
	if number, ok := strings.CutPrefix(path, descriptorFolder+"/"); ok && follow {
		if fd, err := strconv.ParseInt(number, 10, 32); err == nil {
			return a.openDescriptor(int32(fd))
		}
	}

	start := unix.AT_FDCWD
	if !strings.HasPrefix(path, "/") {
		if start, err = a.openStart(ref.fd); err != nil {
			return 0, err
		}
		defer closeFD(start)
	}
	// Any other way through /proc/self would lead to the reaper's files, not the asker's.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(start, path, &how)
}

func (a asker) openStart(fd int32) (int, error) {
	if fd == unix.AT_FDCWD {
		return unix.Openat(a.dir, "cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	return a.openDescriptor(fd)
}

func (a asker) openDescriptor(fd int32) (int, error) {
	own, err := unix.Openat(a.dir, "fd/"+strconv.Itoa(int(fd)), unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return 0, unix.EBADF
	}
	return own, err
}

// descriptorLink is a path to exactly the file that one of this process's descriptors holds.
func descriptorLink(fd int) string { return descriptorFolder + "/" + strconv.Itoa(fd) }

// pathOf returns the kernel's own word on where an open file lies.
func pathOf(fd int) (string, error) { return os.Readlink(descriptorLink(fd)) }
