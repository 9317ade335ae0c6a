package sandbox

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// macOS has no Landlock and no subreapers. A sandbox there is the command's process group.

const (
	descriptorFolder = "/dev/fd"
	waitForAllKinds  = 0
)

func reaperAttr(s setup) (*syscall.SysProcAttr, error) {
	if s.level != Unconfined {
		return nil, errors.New("it needs Linux, and this is macOS")
	}
	return &syscall.SysProcAttr{Setsid: true}, nil
}

// LandlockABI returns 0, since macOS has no Landlock.
func LandlockABI() int { return 0 }

func newLauncher(string, setup) (starter, error) { return nil, errors.ErrUnsupported }

func machineMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}

// blindMeter sees no process: without /proc, only the disk is measured.
type blindMeter struct{}

func (blindMeter) sample() (processSample, error) { return processSample{}, nil }
func (blindMeter) deleted() int64                 { return 0 }

func (sources) meter(mark, string, Resources) processMeter { return blindMeter{} }

func capTasks(int, int64) {}

func thisExecutable() (string, error) { return os.Executable() }

func commandAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func adoptOrphans() error { return nil }

type mark int64

func newMark() (mark, error) { return 0, nil }

func (mark) apply() error { return nil }

func killOrphans(int, mark) error { return nil }

// killUnadopted kills the command of a lost reaper.
func killUnadopted(command int) { _ = unix.Kill(-command, unix.SIGKILL) }

func (r *reaper) terminateAll() {
	_ = unix.Kill(-r.command, unix.SIGTERM)
	_ = unix.Kill(-r.command, unix.SIGCONT)
}

func (r *reaper) killAll() error {
	_ = unix.Kill(-r.command, unix.SIGKILL)
	for !r.reap() {
		<-r.childEnded
	}
	return nil
}

// On macOS this clock, unlike the one behind Go's timers, runs while the machine sleeps.
const sleepCountingClock = unix.CLOCK_MONOTONIC_RAW

// An alarm rings often, whatever it is set to, and the reaper looks at the clock each time.
type alarm struct{ rings <-chan time.Time }

func newAlarm() (*alarm, error) { return &alarm{rings: time.Tick(100 * time.Millisecond)}, nil }

func (*alarm) set(instant) error { return nil }

func unlockFolder(dir int, name string) {
	_ = unix.Fchmodat(dir, name, scratchMode, unix.AT_SYMLINK_NOFOLLOW)
}
