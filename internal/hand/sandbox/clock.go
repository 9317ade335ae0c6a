package sandbox

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// An instant is a reading, in nanoseconds, of a clock that never steps and that runs while the
// machine sleeps. Orders carry instants, so a delay in sending one does not move its deadline.
type instant int64

const never instant = math.MaxInt64

func now() instant {
	var ts unix.Timespec
	_ = unix.ClockGettime(sleepCountingClock, &ts) // fails only for an unknown clock
	return instant(ts.Nano())
}

func instantAfter(d time.Duration) instant {
	start := now()
	return start + min(instant(max(d, 0)), never-start)
}
