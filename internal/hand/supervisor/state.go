package supervisor

import (
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
)

// state is what the goroutines of a run share. Its times are this machine's monotonic ones, so
// that no step of a wall clock gives a hand more time.
type state struct {
	entry      client.Entry // the latest that the store has told
	began      time.Time
	usedBefore int64
	leaseEnd   time.Time
	ended      bool // the store has closed the run, or will not renew its lease

	heard    time.Time
	spoke    bool
	called   time.Time // when it last made a call
	quietEnd time.Time // of a silence that this call declared
}

func leaseEnd(asked time.Time, entry client.Entry) time.Time {
	return asked.Add(clock.Millis(entry.Row.Run.LeaseUntilMS - entry.NowMS))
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

// hear notes a sound. Ending a declared silence brings a deadline nearer, which the watch must learn.
func (u *run) hear(sound func(*state)) {
	u.update(func(s *state) {
		before := s.silenceEnd()
		sound(s)
		if s.silenceEnd().Before(before) {
			signal(u.changed)
		}
	})
}

func (s *state) ceiling() time.Time {
	return s.began.Add(clock.Millis(s.entry.Limits.CeilingMS - s.usedBefore))
}

func (s *state) silenceEnd() time.Time {
	if end := s.heard.Add(clock.Millis(s.entry.Limits.SilenceMS)); end.After(s.quietEnd) {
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
func (u *run) learn(entry client.Entry, err error) {
	u.update(func(s *state) {
		switch {
		case fault.Is(err, fault.InvalidHandle), fault.Is(err, fault.NotActionable), fault.Is(err, fault.NotFound):
			s.ended = true
		case err != nil:
		case entry.Row.Status != client.Claimed || entry.Row.Run == nil || entry.Row.Attempts != u.claimed.Row.Attempts:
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
