package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	descriptorFolder = "/proc/self/fd"
	executableLink   = "/proc/self/exe"
	waitForAllKinds  = unix.WALL
)

// Available returns nil if a Policy can be fully enforced here, and otherwise says what is missing.
// It costs a few system calls.
func Available() error {
	switch abi := landlockABI(); {
	case abi == 0:
		return errors.New("confinement needs Landlock (Linux 6.2 or later), which is missing, switched off or blocked here")
	case abi < abiTruncate:
		return fmt.Errorf("confinement needs Landlock ABI %d (Linux 6.2 or later), and this kernel has ABI %d", abiTruncate, abi)
	}
	action := uint32(unix.SECCOMP_RET_USER_NOTIF)
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	if errno != 0 {
		return fmt.Errorf("confinement needs seccomp filters with user notification: %w", errno)
	}
	return cmp.Or(checkMarkable(), checkProc())
}

// checkProc checks that /proc numbers processes as this process does.
func checkProc() error {
	self, err := os.Readlink("/proc/self")
	if err == nil && self != strconv.Itoa(os.Getpid()) {
		err = unix.ESRCH
	}
	if err != nil {
		return fmt.Errorf("a sandbox needs /proc mounted for this PID namespace: %w", err)
	}
	return nil
}

// thisExecutable names the running file even after an upgrade has replaced it.
func thisExecutable() (string, error) { return executableLink, checkProc() }

// commandAttr gives the command a session, so that each process group in the sandbox holds only
// the sandbox's processes. It also dies with the reaper, in case the caller is killed with it.
func commandAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
}

const sleepCountingClock = unix.CLOCK_BOOTTIME

// An alarm rings at an instant. Go's own timers stand still while the machine sleeps.
type alarm struct {
	timer int
	rings chan struct{}
}

func newAlarm() (*alarm, error) {
	timer, err := unix.TimerfdCreate(sleepCountingClock, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	a := &alarm{timer: timer, rings: make(chan struct{})}
	go func() {
		defer close(a.rings) // a broken alarm rings for ever, which is safer than never
		f := os.NewFile(uintptr(timer), "timerfd")
		var expirations [8]byte
		for {
			if _, err := f.Read(expirations[:]); err != nil {
				return
			}
			a.rings <- struct{}{}
		}
	}()
	return a, nil
}

func (a *alarm) set(at instant) error {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(at))}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(a.timer, unix.TFD_TIMER_ABSTIME, &spec, nil))
}
