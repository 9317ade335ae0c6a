package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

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
