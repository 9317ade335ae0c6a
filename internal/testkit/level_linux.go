package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// NoUserNamespaces refuses them as Docker's default filter does.
func NoUserNamespaces() []Refusal {
	return []Refusal{
		{Call: unix.SYS_CLONE, Errno: unix.EPERM, Bits: unix.CLONE_NEWUSER},
		{Call: unix.SYS_UNSHARE, Errno: unix.EPERM, Bits: unix.CLONE_NEWUSER},
		{Call: unix.SYS_CLONE3, Errno: unix.ENOSYS},
	}
}

var userNamespacesWork = sync.OnceValue(func() bool {
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, Unshareflags: unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	return cmd.Run() == nil
})

// FinishRefusing is [Shell.Finish] for a command to which, and to whose descendants, the kernel refuses some calls.
func (sh *Shell) FinishRefusing(cmd *exec.Cmd, refusals ...Refusal) Result {
	if len(refusals) == 0 {
		return sh.Finish(cmd)
	}
	const callOffset, firstArgOffset = 0, 16
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	var filter []unix.SockFilter
	for _, r := range refusals {
		hasBits := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: r.Bits}
		if r.Bits != 0 {
			hasBits.Jf = 1
		}
		filter = append(filter, load(callOffset), unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: r.Call, Jf: 3},
			load(firstArgOffset), hasBits, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(r.Errno)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})

	done := make(chan Result)
	go func() {
		runtime.LockOSThread()                               // A filter stays for life, so it goes on a thread that ends with this goroutine.
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // if this fails, so does the next
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 { //nolint:gosec // a system call
			done <- Result{Status: -1, Stderr: "seccomp: " + errno.Error()}
			return
		}
		done <- sh.Finish(cmd)
	}()
	return <-done
}

// PIDNamespace is shell for the number of the PID namespace that it runs in.
const PIDNamespace = `$(readlink /proc/self/ns/pid | tr -dc 0-9)`

// FindPID returns the ID that a running process of a PID namespace has outside it, or 0.
func FindPID(namespace, pid int) int {
	own, _ := os.Readlink("/proc/self/ns/pid")
	wanted := "pid:[" + strconv.Itoa(namespace) + "]"
	if own == wanted {
		return pid
	}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if link, _ := os.Readlink(folder + "/ns/pid"); link != wanted {
			continue
		}
		status, _ := os.ReadFile(folder + "/status")
		_, ids, _ := strings.Cut(string(status), "\nNSpid:")
		if ids, _, _ = strings.Cut(ids, "\n"); strings.HasSuffix(ids, "\t"+strconv.Itoa(pid)) {
			outside, _ := strconv.Atoi(filepath.Base(folder))
			return outside
		}
	}
	return 0
}
