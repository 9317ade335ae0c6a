package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
)

func TestAnyLaterRecordEndsAnArmForGood(t *testing.T) {
	t.Parallel()
	r := newRig(t, atMorning())
	r.arm(time.Hour)
	r.pass(2 * time.Hour)
	r.escalate("a")
	r.pass(-90 * time.Minute)
	assert.Nil(t, r.state().Arm)
	r.must(api.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "one"}))
	_, err := r.reserve("one", false)
	assert.True(t, api.Is(err, api.NotArmed), err)

	r.arm(time.Minute)
	assert.NotNil(t, r.state().Arm, "a new arm is not held to the records before it")
}

func TestAnyLaterRecordEndsAChallengeForGood(t *testing.T) {
	t.Parallel()
	r := newRig(t, atMorning())
	challenge, err := api.StageArm.Do(t.Context(), r, api.StageArmRequest{WindowMS: time.Hour.Milliseconds()})
	require.NoError(t, err)
	r.pass(time.Hour)
	r.escalate("a")
	r.pass(-time.Hour)
	_, err = api.ConfirmArm.Do(t.Context(), r, api.ConfirmArmRequest{Signature: r.token.Answer(challenge.Text)})
	assert.True(t, api.Is(err, api.BadChallenge), err)
}

func TestALockTimeoutIsNoRefusalOfAPaidReply(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the lock's real time limit")
	}
	t.Parallel()
	r := newRig(t, atMorning())
	r.arm(time.Hour)
	r.escalate("a")
	r.must(api.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "one"}))
	reserved, err := r.reserve("one", false)
	require.NoError(t, err)
	req := api.SettleRequest{Holder: "one", Reserve: reserved.Seq, EndedWell: true, Directive: r.answer("a")}

	// Only the first step times out, which is the look for the signer's key.
	lock, err := chain.Acquire(r.store.Dir)
	require.NoError(t, err)
	time.AfterFunc(chain.LockTimeout+3*time.Second, func() { _ = lock.Release() })
	_, err = api.Settle.Do(t.Context(), r, req)
	require.True(t, api.Is(err, api.LockTimeout), err)

	e, err := api.Settle.Do(t.Context(), r, req)
	require.NoError(t, err)
	assert.Equal(t, api.Answered, e.Status)
}
