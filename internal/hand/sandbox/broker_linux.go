package sandbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A broker answers the calls that the filter cannot judge alone. See seccomp_unotify(2).
//
// A call that names a file is carried out here, on a descriptor that was checked: the command
// could change the path between a check and its own call. A call that names a process by number
// is let through, since a number in a register cannot change.
type broker struct {
	listener    int
	folder      string // the sandbox's
	gatewayPort int
}

// A request is struct seccomp_notif.
type request struct {
	id     uint64
	thread uint32
	_      uint32 // flags
	call   uint32
	_      uint32 // architecture
	_      uint64 // instruction pointer
	args   [6]uint64
}

// A response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64 // return value
	errno int32 // negative
	flags uint32
}

// serve runs for the life of the reaper. Should it stop, brokered calls fail with ENOSYS.
func (b broker) serve() {
	defer closeFD(b.listener)
	// The broker must be able to do no more than the command could.
	runtime.LockOSThread()
	if dropCapabilities() != nil {
		return
	}
	// The broker and its caller take turns, so one should run on the other's core, and not have to wake another.
	// Before Linux 6.6 this fails, and calls only take longer.
	_ = unix.IoctlSetInt(b.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		var req request
		err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&req))
		switch {
		case err == nil:
			resp := b.answer(&req)
			_ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp)) // it fails only if the target has died
		case errors.Is(err, unix.ENOENT) && !b.hasHungUp(): // the target was interrupted
		default:
			return
		}
	}
}

func (b broker) hasHungUp() bool {
	fds := []unix.PollFd{{Fd: int32(b.listener)}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&unix.POLLHUP != 0
}

func (b broker) ioctl(op uintptr, arg unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.listener), op, uintptr(arg)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

func (b broker) answer(req *request) response {
	resp := response{id: req.id}
	var err error
	if change, ok := decodeMetadataCall(req.call, req.args); ok {
		err = b.withTarget(req, func(t target) error { return b.changeMetadata(t, change) })
	} else if req.call == unix.SYS_CONNECT {
		err = b.withTarget(req, func(t target) error { return b.connect(req, t) })
	} else if err = checkTargetProcess(req); err == nil {
		resp.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		resp.errno = -int32(errno)
	}
	return resp
}

func (b broker) withTarget(req *request, answer func(target) error) error {
	target, err := openTarget(int(req.thread))
	if err != nil {
		return err
	}
	defer target.close()
	// While the request stands, its thread is alive, so what was opened is not a successor's.
	if err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&req.id)); err != nil {
		return err
	}
	return answer(target)
}

func (b broker) changeMetadata(target target, call metadataCall) error {
	fd, err := target.open(call.file)
	if err != nil {
		return err
	}
	defer closeFD(fd)

	// Landlock lets no file be moved or linked across the edge of the scratch folder,
	// so where the file lies now is where it lies when it is changed.
	path, err := pathOf(fd)
	if err != nil {
		return err
	}
	if !withinAny(path, []string{b.folder + "/" + homePart, b.folder + "/" + workspacePart}) {
		return unix.EPERM
	}
	return call.change(scratchFile{fd: fd}, target)
}

// checkTargetProcess returns nil if a call is aimed at a process, or a group, in the sandbox.
func checkTargetProcess(req *request) error {
	switch first := int(int32(req.args[0])); req.call {
	case unix.SYS_KILL:
		if first < 0 {
			return checkGroup(-first)
		}
		return checkDescendant(first)
	case unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PRLIMIT64,
		unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR:
		return checkDescendant(first)
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		return checkDescendant(int(int32(req.args[1])))
	}
	return unix.ENOSYS
}

// checkGroup judges a process group by one member: no group spans the edge of a sandbox.
func checkGroup(group int) error {
	pids, err := allProcesses("/proc")
	if err != nil {
		return err
	}
	for _, pid := range pids {
		if g, err := unix.Getpgid(pid); err == nil && g == group {
			if err := checkDescendant(pid); !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return unix.ESRCH
}

// A target is the thread whose call the broker is answering, seen through /proc.
type target struct{ dir int }

func openTarget(thread int) (target, error) {
	dir, err := unix.Open("/proc/"+strconv.Itoa(thread), unix.O_PATH|unix.O_CLOEXEC, 0)
	return target{dir}, err
}

func (t target) close() { closeFD(t.dir) }

// readMemory fills as much of buf as is mapped.
func (t target) readMemory(address uint64, buf []byte) (n int, err error) {
	memory, err := unix.Openat(t.dir, "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer closeFD(memory)
	n, _ = unix.Pread(memory, buf, int64(address))
	return max(n, 0), nil
}

// read fills a value of fixed size from the target's memory.
func (t target) read(address uint64, value any) error {
	buf := make([]byte, binary.Size(value))
	if n, err := t.readMemory(address, buf); n != len(buf) {
		return cmp.Or(err, error(unix.EFAULT))
	}
	_, err := binary.Decode(buf, binary.NativeEndian, value)
	return err
}

func (t target) readPath(address uint64) (string, error) {
	var buf [unix.PathMax]byte
	n, err := t.readMemory(address, buf[:])
	path, _, found := bytes.Cut(buf[:n], []byte{0})
	switch {
	case err != nil:
		return "", err
	case found:
		return string(path), nil
	case n == len(buf):
		return "", unix.ENAMETOOLONG
	}
	return "", unix.EFAULT
}

// A fileRef names a file as the *at calls do, in the target's terms.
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

// open returns an O_PATH descriptor for the file that the target means.
func (t target) open(ref fileRef) (int, error) {
	if ref.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return 0, unix.EINVAL
	}
	if ref.noPath {
		return t.openDescriptor(ref.fd)
	}
	path, err := t.readPath(ref.path)
	if err != nil {
		return 0, err
	}
	if path == "" && ref.flags&unix.AT_EMPTY_PATH != 0 {
		return t.openStart(ref.fd)
	}
	follow := ref.flags&unix.AT_SYMLINK_NOFOLLOW == 0
	// libc changes a mode without following symlinks by way of such a path.
	if number, ok := strings.CutPrefix(path, descriptorFolder+"/"); ok && follow {
		if fd, err := strconv.ParseInt(number, 10, 32); err == nil {
			return t.openDescriptor(int32(fd))
		}
	}

	start := unix.AT_FDCWD
	if !strings.HasPrefix(path, "/") {
		if start, err = t.openStart(ref.fd); err != nil {
			return 0, err
		}
		defer closeFD(start)
	}
	// Any other way through /proc/self leads to the reaper's files, which are refused for not being the sandbox's.
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	return unix.Openat(start, path, flags, 0)
}

func (t target) openStart(fd int32) (int, error) {
	if fd == unix.AT_FDCWD {
		return unix.Openat(t.dir, "cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	return t.openDescriptor(fd)
}

func (t target) openDescriptor(fd int32) (int, error) {
	own, err := unix.Openat(t.dir, "fd/"+strconv.Itoa(int(fd)), unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return 0, unix.EBADF
	}
	return own, err
}

// descriptorLink is a path to exactly the file that one of this process's descriptors holds.
func descriptorLink(fd int) string { return descriptorFolder + "/" + strconv.Itoa(fd) }

// pathOf returns the kernel's own word on where an open file lies.
func pathOf(fd int) (string, error) { return os.Readlink(descriptorLink(fd)) }
