package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irin/irin/client"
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
	cause    record.Cause
	reason   string
	limit    string // the resource, if the cause is a limit
	returned bool   // another attempt would end the same way, so the directive goes back to the operator
	dailyCap bool   // if the cause is the budget, it is the cap on all hands
	// misconfigured says that a key or a price is wrong, which only the operator can mend.
	misconfigured bool
	// finished says that it exited 0, if only as it was being stopped.
	finished bool
}

// byItself reports whether the hand exited, well or not, before any boundary.
func (e ending) byItself() bool { return e.cause == "" || e.cause == record.Exited }

// or returns the ending of a run that has failed for a reason, unless it had failed before.
func (e ending) or(reason string) ending {
	if e.cause == "" {
		e.cause, e.reason = record.Exited, reason
	}
	return e
}

// watch returns once the hand and all its descendants are gone, having stopped it at any boundary.
func (u *run) watch(ctx context.Context) ending {
	gone := make(chan ending, 1)
	go func() { gone <- u.exited(u.box.Wait()) }()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var refusing <-chan struct{}
	if u.gateway != nil {
		refusing = u.gateway.Stopped()
	}
	for {
		if u.gateway != nil {
			u.update(func(s *state) { s.hearModel(u.gateway.Active()) })
		}
		now := time.Now() // first, so that a pause of irin here does not look like silence
		s := u.snapshot()
		end, next := s.boundary(now)
		if end.cause == "" && u.gateway != nil && u.gateway.Err() != nil {
			end = u.refused(u.gateway.Err())
		}
		if ctx.Err() != nil {
			end = ending{cause: record.Interrupted, reason: "irin was interrupted"}
		}
		if end.cause != "" {
			u.update(func(s *state) { s.stopping = true })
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
		case <-refusing:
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
	case s.lease.Ended != nil, s.overBudget:
		return ending{cause: record.Interrupted, reason: "its lease was lost"}, next
	case !now.Before(ceiling):
		end = s.atCeiling()
	case !now.Before(silence):
		end = ending{cause: record.Silence, reason: "it was silent for " + text.Duration(silence.Sub(s.heard).Milliseconds())}
	case silence.Before(ceiling):
		return end, silence
	default:
		return end, ceiling
	}
	end.returned = !s.spoke
	if end.returned {
		end.reason += "; it never made a sound, so it is probably buffering its output: make it stream, or extend --silence"
	}
	return end, next
}

func (s *state) atCeiling() ending {
	return ending{cause: record.Ceiling, reason: "it reached its ceiling of " + text.Duration(s.lease.Entry.Limits.CeilingMS)}
}

// tooLate is the ending of a run whose lease was over before its hand could start.
func (u *run) tooLate() ending {
	if s := u.snapshot(); time.Until(s.ceiling()) < grace {
		return ending{cause: record.Ceiling, reason: "too little of its ceiling was left to start it"}
	}
	return ending{cause: record.Interrupted, reason: "its lease was over before it could start"}
}

func (u *run) exited(exit sandbox.Exit, err error) ending {
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return ending{cause: record.Limit, reason: limit.Error(), limit: limit.Resource, finished: exit == sandbox.Exit{}}
	}
	switch {
	case errors.Is(err, sandbox.ErrOutputCut) && exit == sandbox.Exit{}:
		return ending{cause: record.Exited, reason: "its output could not be read to the end"}
	case err != nil:
		return ending{cause: record.Exited, reason: u.reason(err.Error())}
	case exit == sandbox.Exit{}:
		return ending{finished: true}
	case exit.Signal != 0 && !time.Now().Before(u.snapshot().lease.Deadline):
		// No lease reaches past the ceiling, so the reaper stops a hand there if irin is held up.
		if s := u.snapshot(); time.Until(s.ceiling()) < grace {
			return s.atCeiling()
		}
		return ending{cause: record.Interrupted, reason: "its lease could not be renewed"}
	}
	return ending{cause: record.Exited, reason: fmt.Sprint(exit)}
}

// state is what the goroutines of a run share. Its times are this machine's monotonic ones, so
// that no step of a wall clock gives a hand more time.
type state struct {
	lease      client.LeaseState
	began      time.Time
	usedBefore int64
	overBudget bool // a say spent too much, for which the store has closed the run
	stopping   bool // the hand has been told to stop
	checking   bool // the hand is gone, and the check runs, which may be silent

	heard    time.Time
	spoke    bool
	called   time.Time // when it last made a call
	quietEnd time.Time // of a silence that this call declared
}

// hearOutput ends a declared silence, unless the call that declared it may have overtaken the output.
func (s *state) hearOutput() {
	s.heard, s.spoke = time.Now(), true
	if s.heard.Sub(s.called) > readLag {
		s.quietEnd = time.Time{}
	}
}

func (s *state) hearCall(quietFor time.Duration) {
	now := time.Now()
	s.heard, s.spoke, s.called, s.quietEnd = now, true, now, now.Add(quietFor)
}

// hearModel takes in when a model call was last under way, which is not silence.
func (s *state) hearModel(active time.Time) {
	if active.After(s.heard) {
		s.heard, s.spoke = active, true
	}
}

// hear notes that the hand printed or made a call. If that ends a declared silence, a deadline comes
// nearer, and watch must be woken.
func (u *run) hear(note func(*state)) {
	u.update(func(s *state) {
		before := s.silenceEnd()
		note(s)
		if s.silenceEnd().Before(before) {
			signal(u.changed)
		}
	})
}

func (s *state) ceiling() time.Time {
	return s.began.Add(clock.Millis(s.lease.Entry.Limits.CeilingMS - s.usedBefore))
}

func (s *state) silenceEnd() time.Time {
	if s.checking {
		return s.ceiling()
	}
	if end := s.heard.Add(clock.Millis(s.lease.Entry.Limits.SilenceMS)); end.After(s.quietEnd) {
		return end
	}
	return s.quietEnd
}

func (u *run) update(change func(*state)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.state)
}

func (u *run) snapshot() state {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.state
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// leaseChanged moves the deadline at which the reaper kills the hand, so that a supervisor that is
// frozen, asleep or cut off from the store leaves no hand running without a lease.
func (u *run) leaseChanged(lease client.LeaseState) {
	u.update(func(s *state) {
		if lease.Deadline.After(s.lease.Deadline) {
			u.box.KillAt(time.Until(lease.Deadline))
		}
		s.lease = lease
	})
	signal(u.changed)
}
