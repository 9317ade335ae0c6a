package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	descriptorFolder = "/proc/self/fd"
	executableLink   = "/proc/self/exe"
	waitForAllKinds  = unix.WALL
)

// reaperAttr starts a reaper in a session of its own, so that nothing sent to the caller's group or terminal
// reaches it. With namespaces it is their first process, and has the caller's own user and no other.
func reaperAttr(s setup) (*syscall.SysProcAttr, error) {
	attr := &syscall.SysProcAttr{Setsid: true}
	if s.level != Namespaces {
		return attr, nil
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !s.net {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	// They hold only inside the namespaces: to mount, and to measure and remove whatever the command has locked.
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER}
	return attr, nil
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

// unlockFolder makes a folder readable. It goes by a descriptor, since the command could swap in a symlink.
func unlockFolder(dir int, name string) {
	if fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Chmod(descriptorLink(fd), scratchMode)
		closeFD(fd)
	}
}
