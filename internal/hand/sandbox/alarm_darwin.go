package sandbox

import (
	"time"

	"golang.org/x/sys/unix"
)

// On macOS this clock, unlike the one behind Go's timers, runs while the machine sleeps.
const sleepCountingClock = unix.CLOCK_MONOTONIC_RAW

// An alarm rings often, whatever it is set to, and the reaper looks at the clock each time.
type alarm struct{ rings <-chan time.Time }

func newAlarm() (*alarm, error) { return &alarm{rings: time.Tick(100 * time.Millisecond)}, nil }

func (*alarm) set(instant) error { return nil }
