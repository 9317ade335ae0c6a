package producer_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestASecondProducerWaitsForARelease(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).armed()
	first, _ := s.stall("cat reply")
	refused(t, s.once("cat reply"), fault.WriterHeld)
	require.NotNil(t, s.spend().Arm, "being turned away disarms nobody")

	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	succeeded(t, first.result())
	assert.Equal(t, 5*guard.Dollar, s.spend().Today, "a call that was cut off counts in full")
	succeeded(t, s.once("cat reply"))
	assert.Len(t, s.directives(), 1)
}

func TestACrashBetweenReplyAndStagingLosesNoReserve(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).armed()
	first, pipe := s.stall(costing("1"))
	s.Freeze(first.Process)
	require.NoError(t, pipe.Close())
	testkit.Await(t, "the council has replied", func() bool { return len(s.processes("exec 3<stall", first.Process.Pid)) == 0 })
	require.NoError(t, first.Process.Kill())
	first.result()
	assert.Equal(t, 5*guard.Dollar, s.spend().InFlight)
	assert.Empty(t, s.directives())

	refused(t, s.after(90*time.Second-time.Millisecond).once(costing("1")), fault.WriterHeld)
	succeeded(t, s.after(90*time.Second).once(costing("1")))
	state := s.spend()
	assert.Equal(t, 6*guard.Dollar, state.Today)
	assert.Zero(t, state.InFlight)
	assert.Len(t, s.directives(), 1)
}

func TestAPausedProducerWakesWithoutItsClaim(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).set("claims_per_tick", "2").armed()
	paused, pipe := s.stall(costing("7"))
	s.Freeze(paused.Process)
	succeeded(t, s.after(90*time.Second).once("cat reply"))
	s.OK("escalation", "add", "next in line")
	require.NotNil(t, s.spend().Arm)

	require.NoError(t, pipe.Close())
	require.NoError(t, paused.Process.Signal(syscall.SIGCONT))
	result := paused.result()
	refused(t, result, fault.WriterLost)
	assert.Contains(t, result.Stderr, "the call cost $7.00")

	assert.Nil(t, s.spend().Arm)
	assert.Contains(t, records[record.Disarm](t, s.Dir)[0].Reason, "found its writer claim gone")
	assert.Len(t, records[record.Reserve](t, s.Dir), 2, "one for each producer, and none after the pause")
	assert.Len(t, s.directives(), 1)
}
