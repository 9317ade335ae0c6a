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

// Available returns an error, because a Policy cannot be enforced on macOS.
func Available() error { return errors.New("confinement needs Linux, and this is macOS") }

func landlockABI() int { return 0 }

func newLauncher(string, setup) (spawner, error) { return nil, Available() }

func thisExecutable() (string, error) { return os.Executable() }

func commandAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func adoptOrphans() error { return nil }

type mark int64

func newMark() (mark, error) { return 0, nil }

func (mark) apply() error { return nil }

func killOrphans(mark) error { return nil }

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
