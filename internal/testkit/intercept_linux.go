package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Intercept is [Shell.Finish], but asks fault before each file call of the command, on any of its
// threads or descendants, and also returns those calls in order. It works from outside, through
// seccomp_unotify(2), so the binary is the one that ships.
func (sh *Shell) Intercept(cmd *exec.Cmd, fault Fault) (Result, []Call) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	s := &interceptor{fault: fault}
	started := make(chan error)
	go func() {
		// A filter stays for life, so it goes on a thread that ends with this goroutine.
		runtime.LockOSThread()
		err := s.listen()
		if err == nil {
			go s.serve()
			err = cmd.Start()
		}
		started <- err
	}()
	if err := <-started; err != nil {
		Unavailable(sh.T, "cannot start %v under seccomp: %v", cmd.Args, err)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		sh.T.Errorf("%v: %v", cmd.Args, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}, s.calls
}

// fileCalls are the numbers that Go programs use, on every architecture.
var fileCalls = map[uint32]Op{
	unix.SYS_OPENAT: Create, unix.SYS_MKDIRAT: Mkdir, unix.SYS_UNLINKAT: Remove,
	unix.SYS_WRITE: Write, unix.SYS_PWRITE64: Write, unix.SYS_WRITEV: Write,
	unix.SYS_FSYNC: Flush, unix.SYS_FDATASYNC: Flush, unix.SYS_FTRUNCATE: Truncate,
	unix.SYS_RENAMEAT: Rename, unix.SYS_RENAMEAT2: Rename,
	unix.SYS_FCHMOD: Chmod, unix.SYS_FCHMODAT: Chmod,
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id                 uint64
		thread, _, call, _ uint32
		_                  uint64
		args               [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

type interceptor struct {
	fault    Fault
	listener int
	starter  int // the test's own thread, whose calls do not count

	mu    sync.Mutex
	calls []Call
}

// listen filters the calling thread, and all that it starts.
func (s *interceptor) listen() error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for number := range fileCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// Without the second flag, a signal would restart a call that was already counted.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program))) //nolint:gosec // x/sys has no wrapper.
	if errno != 0 {
		return errno
	}
	s.listener, s.starter = int(fd), unix.Gettid()
	return nil
}

// serve answers until nothing is left that has the filter.
func (s *interceptor) serve() {
	defer func() { _ = unix.Close(s.listener) }()
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		ready := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notice
		if ready[0].Revents&unix.POLLIN == 0 || !ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) {
			continue // the caller was interrupted, and will call again
		}
		// While a fault holds one call, those that do not count, such as a write to a socket, go on.
		answering.Go(func() { s.answer(&n) })
	}
}

func (s *interceptor) answer(n *notice) {
	answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if err := s.decide(n); errors.Is(err, ErrKill) {
		_ = unix.Kill(int(n.thread), unix.SIGKILL)
		return
	} else if errno, failed := errors.AsType[syscall.Errno](err); failed {
		answer = response{id: n.id, errno: -int32(errno)}
	}
	ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer)
}

func ioctl[T any](fd int, request uintptr, arg *T) bool {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))) //nolint:gosec // x/sys has no wrapper.
		if errno != unix.EINTR {
			return errno == 0
		}
	}
}

func (s *interceptor) decide(n *notice) error {
	if int(n.thread) == s.starter {
		return nil
	}
	call, counts := n.describe()
	if !counts {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	return s.fault(len(s.calls)-1, call)
}

// describe leaves out opens that create nothing, and writes to stderr or to anything but files and stdout.
func (n *notice) describe() (call Call, counts bool) {
	switch call.Op = fileCalls[n.call]; {
	case call.Op == Create && n.args[2]&unix.O_CREAT == 0, call.Op == Write && n.args[0] == 2:
		return call, false
	case call.Op == Write && n.args[0] == 1:
		return Call{Op: Print}, true
	case call.Op == Rename:
		call.From, call.Path = n.pathAt(0), n.pathAt(2)
	case call.Op == Create, call.Op == Mkdir, call.Op == Remove, n.call == unix.SYS_FCHMODAT:
		call.Path = n.pathAt(0)
	default:
		call.Path = n.opened(0)
	}
	return call, filepath.IsAbs(call.Path)
}

// opened returns the path of the descriptor in an argument.
func (n *notice) opened(arg int) string {
	link := "cwd"
	if fd := int32(n.args[arg]); fd != unix.AT_FDCWD {
		link = fmt.Sprint("fd/", fd)
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", n.thread, link))
	return path
}

// pathAt returns the path that two arguments name: a folder's descriptor, then a string.
func (n *notice) pathAt(arg int) string {
	buf := make([]byte, unix.PathMax)
	local := []unix.Iovec{{Base: &buf[0], Len: unix.PathMax}}
	_, _ = unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(n.args[arg+1]), Len: len(buf)}}, 0)
	path, _, _ := strings.Cut(string(buf), "\x00")
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(n.opened(arg), path)
}
