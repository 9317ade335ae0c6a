package supervise

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/confine"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/text"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 500 * time.Millisecond
	// closing is kept back from the ceiling, for recording the stop while the lease is still live.
	closing = 100 * time.Millisecond
	// readLag is how long what a hand has printed may lie unread in its pipe.
	readLag = 500 * time.Millisecond
)

// state is what the goroutines of a run share. Its times are this machine's monotonic ones, so
// that no step of a wall clock gives a hand more time.
type state struct {
	entry      api.Entry // the latest that the store has told
	began      time.Time
	usedBefore int64
	leaseEnd   time.Time
	ended      bool // the store has closed the run, or will not renew its lease

	heard    time.Time
	sounded  bool
	called   time.Time // when it last made a call
	quietEnd time.Time // of a silence that this call declared
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func leaseEnd(asked time.Time, entry api.Entry) time.Time {
	return asked.Add(millis(entry.Row.Run.LeaseUntilMS - entry.NowMS))
}

// hearOutput ends a declared silence, unless the call that declared it may have overtaken the output.
func (s *state) hearOutput() {
	if s.heard, s.sounded = time.Now(), true; s.heard.Sub(s.called) > readLag {
		s.quietEnd = time.Time{}
	}
}

func (s *state) hearCall(quietFor time.Duration) {
	now := time.Now()
	s.heard, s.sounded, s.called, s.quietEnd = now, true, now, now.Add(quietFor)
}

// hear notes a sound. Ending a declared silence brings a deadline nearer, which the watch must learn.
func (u *run) hear(sound func(*state)) {
	u.update(func(s *state) {
		before := s.silenceEnd()
		if sound(s); s.silenceEnd().Before(before) {
			signal(u.changed)
		}
	})
}

func (s *state) ceiling() time.Time {
	return s.began.Add(millis(s.entry.Limits.CeilingMS - s.usedBefore))
}

func (s *state) silenceEnd() time.Time {
	if end := s.heard.Add(millis(s.entry.Limits.SilenceMS)); end.After(s.quietEnd) {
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

// learn takes in an answer of the store. Answers may arrive out of order.
func (u *run) learn(entry api.Entry, err error) {
	u.update(func(s *state) {
		switch {
		case api.Is(err, api.InvalidHandle), api.Is(err, api.NotActionable), api.Is(err, api.NotFound):
			s.ended = true
		case err != nil:
		case entry.Row.Status != api.Claimed || entry.Row.Run == nil || entry.Row.Attempts != u.claimed.Row.Attempts:
			s.ended = true
		case entry.LastSeq >= s.entry.LastSeq:
			s.entry = entry
		}
	})
	signal(u.changed)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// An ending is why a hand is gone. It has no cause if it exited 0 by itself.
type ending struct {
	cause  record.Cause
	reason string
	mute   bool // it was stopped without ever having made a sound
}

// watch returns once the hand and all its descendants are gone, having stopped it at any boundary.
func (u *run) watch(ctx context.Context) ending {
	gone := make(chan ending, 1)
	go func() { gone <- u.exited(u.cell.Wait()) }()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		s := u.snapshot()
		end, next := s.boundary(time.Now())
		if ctx.Err() != nil {
			end = ending{cause: record.Interrupted, reason: "irin was interrupted"}
		}
		if end.cause != "" {
			u.cell.Stop(max(0, min(grace, time.Until(s.ceiling())-closing)))
			<-gone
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
			pause(ctx, readLag)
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
	if end.mute = !s.sounded; end.mute {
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

func (u *run) exited(exit confine.Exit, err error) ending {
	switch {
	case errors.Is(err, confine.ErrOutputCut) && exit == confine.Exit{}:
		return ending{cause: record.Exited, reason: "its output could not be read to the end"}
	case err != nil:
		return ending{cause: record.Exited, reason: reason(err.Error())}
	case exit == confine.Exit{}:
		return ending{}
	case exit.Signal != 0 && !time.Now().Before(u.snapshot().leaseEnd):
		return ending{cause: record.Interrupted, reason: "its lease could not be renewed"}
	}
	return ending{cause: record.Exited, reason: fmt.Sprint(exit)}
}
