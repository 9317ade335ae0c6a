package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

func TestAnyLaterRecordEndsAnArmForGood(t *testing.T) {
	t.Parallel()
	r := newRig(t, atMorning())
	r.arm(time.Hour)
	r.pass(2 * time.Hour)
	r.escalate("a")
	r.pass(-90 * time.Minute)
	assert.Nil(t, r.state().Arm)
	r.must(client.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "one"}))
	_, err := r.reserve("one", false)
	assert.True(t, fault.Is(err, fault.NotArmed), err)

	r.arm(time.Minute)
	assert.NotNil(t, r.state().Arm, "a new arm is not held to the records before it")
}

func TestAnyLaterRecordEndsAChallengeForGood(t *testing.T) {
	t.Parallel()
	r := newRig(t, atMorning())
	challenge, err := client.StageArm.Do(t.Context(), r, client.StageArmRequest{WindowMS: time.Hour.Milliseconds()})
	require.NoError(t, err)
	r.pass(time.Hour)
	r.escalate("a")
	r.pass(-time.Hour)
	_, err = client.ConfirmArm.Do(t.Context(), r, client.ConfirmArmRequest{Signature: r.token.Answer(challenge.Text)})
	assert.True(t, fault.Is(err, fault.BadChallenge), err)
}

func TestALockTimeoutIsNoRefusalOfAPaidReply(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the lock's real time limit")
	}
	t.Parallel()
	r := newRig(t, atMorning())
	r.arm(time.Hour)
	r.escalate("a")
	r.must(client.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "one"}))
	reserved, err := r.reserve("one", false)
	require.NoError(t, err)
	req := client.SettleRequest{Holder: "one", Reserve: reserved.Seq, EndedWell: true, Directive: r.answer("a")}

	// Only the first step times out, which is the look for the signer's key.
	lock, err := chain.Acquire(r.store.Dir)
	require.NoError(t, err)
	duringTheSecond := time.AfterFunc(chain.LockTimeout*3/2, func() { _ = lock.Release() })
	_, err = client.Settle.Do(t.Context(), r, req)
	if duringTheSecond.Stop() {
		require.NoError(t, lock.Release())
	}
	require.True(t, fault.Is(err, fault.LockTimeout), err)

	e, err := client.Settle.Do(t.Context(), r, req)
	require.NoError(t, err)
	assert.Equal(t, client.Answered, e.Status)
}
