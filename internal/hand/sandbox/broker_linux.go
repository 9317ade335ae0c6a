package sandbox

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A broker answers the calls that the filter cannot judge alone. See seccomp_unotify(2).
//
// A call that names a file is carried out here, on a descriptor that was checked: the command
// could change the path between a check and its own call. A call that names a process by number
// is let through, since a number in a register cannot change.
type broker struct {
	listener int
	scratch  string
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
	for {
		var req request
		err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&req))
		switch {
		case err == nil:
			resp := b.answer(&req)
			_ = b.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp)) // it fails only if the asker has died
		case errors.Is(err, unix.ENOENT) && !b.hasHungUp(): // the asker was interrupted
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
		err = b.changeMetadata(req, change)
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

func (b broker) changeMetadata(req *request, call metadataCall) error {
	asker, err := openAsker(int(req.thread))
	if err != nil {
		return err
	}
	defer asker.close()
	// While the request stands, its thread is alive, so what was opened is not a successor's.
	if err := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&req.id)); err != nil {
		return err
	}
	fd, err := asker.open(call.file)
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
	if !within(path, b.scratch) {
		return unix.EPERM
	}
	return call.change(scratchFile{fd: fd, isRoot: path == b.scratch}, asker)
}

// checkTargetProcess returns nil if a call is aimed at a process, or a group, in the cell.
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

// checkGroup judges a process group by one member: no group spans the edge of a cell.
func checkGroup(group int) error {
	pids, err := allProcesses()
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
