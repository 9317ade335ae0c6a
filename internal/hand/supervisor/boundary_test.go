package supervisor

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// begun returns the state of a run with a minute of silence, and ten of ceiling of which one was used before.
func begun(at time.Time) state {
	s := state{began: at, heard: at, usedBefore: 60_000}
	s.lease.Entry.Limits.SilenceMS, s.lease.Entry.Limits.CeilingMS = 60_000, 600_000
	return s
}

// Tests with real processes cannot tell a late stop from a busy machine, so the exact moments are tested here.
func TestABoundaryIsReachedAtItsMomentAndNoSooner(t *testing.T) {
	start := time.Now()
	for name, c := range map[string]struct {
		change func(*state)
		after  time.Duration
		cause  record.Cause
	}{
		"no sound":           {func(*state) {}, time.Minute, record.Silence},
		"a sound":            {func(s *state) { s.heard = start.Add(time.Second) }, 61 * time.Second, record.Silence},
		"a model call":       {func(s *state) { s.hearModel(start.Add(time.Minute)) }, 2 * time.Minute, record.Silence},
		"a declared silence": {func(s *state) { s.quietEnd = start.Add(3 * time.Minute) }, 3 * time.Minute, record.Silence},
		"one that is longer": {func(s *state) { s.quietEnd = start.Add(time.Hour) }, 9*time.Minute - grace, record.Ceiling},
		"a check":            {func(s *state) { s.checking = true }, 9*time.Minute - grace, record.Ceiling},
	} {
		s, moment := begun(start), start.Add(c.after)
		c.change(&s)
		end, next := s.boundary(moment.Add(-1))
		assert.Zero(t, end, name)
		assert.Equal(t, moment, next, name)
		end, _ = s.boundary(moment)
		assert.Equal(t, c.cause, end.cause, name)
	}
	assert.Less(t, grace, time.Second, "a hand is gone within a second of its boundary")
}

func TestAHandThatTheReaperKilledEndsForWhatEndedItsLease(t *testing.T) {
	for ago, cause := range map[time.Duration]record.Cause{time.Minute: record.Interrupted, 9 * time.Minute: record.Ceiling} {
		u := &run{state: begun(time.Now().Add(-ago))}
		u.state.lease.Deadline = time.Now()
		assert.Equal(t, cause, u.exited(sandbox.Exit{Code: -1, Signal: syscall.SIGKILL}, nil).cause)
	}
}
