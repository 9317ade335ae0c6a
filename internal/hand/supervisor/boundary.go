package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 500 * time.Millisecond
	// closing is kept back from the ceiling, for recording the stop while the lease is still live.
	closing = 100 * time.Millisecond
	// readLag is how long what a hand has printed may lie unread in its pipe.
	readLag = 500 * time.Millisecond
)

// An ending is why a hand is gone. It has no cause if it exited 0 by itself.
type ending struct {
	cause      record.Cause
	reason     string
	neverSpoke bool // it was stopped without ever having made a sound
	// finished says that it exited 0, if only as it was being stopped.
	finished bool
}

// watch returns once the hand and all its descendants are gone, having stopped it at any boundary.
func (u *run) watch(ctx context.Context) ending {
	gone := make(chan ending, 1)
	go func() { gone <- u.exited(u.box.Wait()) }()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		s := u.snapshot()
		end, next := s.boundary(time.Now())
		if ctx.Err() != nil {
			end = ending{cause: record.Interrupted, reason: "irin was interrupted"}
		}
		if end.cause != "" {
			u.box.Stop(max(0, min(grace, time.Until(s.ceiling())-closing)))
			end.finished = (<-gone).finished
			return end
		}
		timer.Reset(time.Until(next))
		select {
		case end := <-gone:
			return end
		case <-timer.C:
		case <-u.changed:
		case <-ctx.Done():
		}
		// If irin itself was held up, as by Ctrl-Z, the hand may have been printing all the while.
		if time.Since(next) > readLag {
			clock.Pause(ctx, readLag)
		}
	}
}

// boundary returns the boundary that the hand has reached, or else when it next could.
func (s *state) boundary(now time.Time) (end ending, next time.Time) {
	ceiling, silence := s.ceiling().Add(-grace), s.silenceEnd()
	switch {
	case s.ended:
		return ending{cause: record.Interrupted, reason: "its lease was lost"}, next
	case !now.Before(ceiling):
		end = ending{cause: record.Ceiling, reason: "it reached its ceiling of " + text.Duration(s.entry.Limits.CeilingMS)}
	case !now.Before(silence):
		end = ending{cause: record.Silence, reason: "it was silent for " + text.Duration(silence.Sub(s.heard).Milliseconds())}
	case silence.Before(ceiling):
		return end, silence
	default:
		return end, ceiling
	}
	end.neverSpoke = !s.spoke
	if end.neverSpoke {
		end.reason += "; it never made a sound, so it is probably buffering its output: make it stream, or extend --silence"
	}
	return end, next
}

// tooLate is the ending of a run whose lease was over before its hand could start.
func (u *run) tooLate() ending {
	if s := u.snapshot(); time.Until(s.ceiling()) < grace {
		return ending{cause: record.Ceiling, reason: "too little of its ceiling was left to start it"}
	}
	return ending{cause: record.Interrupted, reason: "its lease was over before it could start"}
}

func (u *run) exited(exit sandbox.Exit, err error) ending {
	switch {
	case errors.Is(err, sandbox.ErrOutputCut) && exit == sandbox.Exit{}:
		return ending{cause: record.Exited, reason: "its output could not be read to the end"}
	case err != nil:
		return ending{cause: record.Exited, reason: u.reason(err.Error())}
	case exit == sandbox.Exit{}:
		return ending{finished: true}
	case exit.Signal != 0 && !time.Now().Before(u.snapshot().leaseEnd):
		return ending{cause: record.Interrupted, reason: "its lease could not be renewed"}
	}
	return ending{cause: record.Exited, reason: fmt.Sprint(exit)}
}
