package producer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/producer"
	"github.com/irin/irin/internal/rules/record"
)

func TestAProducerRenewsItsClaimEvery30Seconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, store.Options{})
		r.arm(time.Hour)
		// It serves a tenant with no sentinel, so it starts no process, whose time would be real.
		p := &producer.Producer{
			Service: r, Scope: client.Scope{Tenant: "globex"}, Gates: guard.Gates{DispatcherEnabled: "1"}, Holder: "first", Key: r.signer,
		}
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- p.Run(ctx, false) }()

		time.Sleep(125 * time.Second)
		_, err := client.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "second"})
		assert.True(t, fault.Is(err, fault.WriterHeld), "%v", err)
		assert.Len(t, records[record.WriterRenew](t, r.store.Dir), 4)
		stop()
		require.NoError(t, <-ended)
		assert.Nil(t, r.state().Writer)
	})
}

// calling returns a rig whose producer "first" has reserved for the escalation "disk".
func calling(t *testing.T) (*rig, client.SettleRequest) {
	t.Helper()
	r := newRig(t, atMorning())
	r.arm(time.Hour)
	r.escalate("disk")
	r.must(client.ClaimWriter.Do(t.Context(), r, record.WriterClaim{Holder: "first"}))
	reserved, err := r.reserve("first", false)
	require.NoError(t, err)
	return r, client.SettleRequest{Holder: "first", Reserve: reserved.Seq, EndedWell: true, Directive: r.answer("disk")}
}

func TestACallThatOutlivesItsClaimIsCountedAndNotStaged(t *testing.T) {
	t.Parallel()
	for reported, want := range map[guard.Micros]guard.Micros{guard.Dollar: 5 * guard.Dollar, 40 * guard.Dollar: 40 * guard.Dollar} {
		r, settle := calling(t)
		r.pass(guard.WriterLife)
		settle.Reported = &reported
		_, err := client.Settle.Do(t.Context(), r, settle)
		require.True(t, fault.Is(err, fault.WriterLost), "%v", err)

		state := r.state()
		assert.Equal(t, want, state.Today)
		assert.Equal(t, want == reported, state.Overshoot != nil)
		assert.Nil(t, state.Arm)
		assert.Empty(t, records[record.Directive](t, r.store.Dir))
	}
}

// The store does not rely on the producer, which may be on another machine, to have checked.
func TestSettlingStagesNoOtherDirective(t *testing.T) {
	t.Parallel()
	r, settle := calling(t)
	settle.Directive = r.answer("another")
	e, err := client.Settle.Do(t.Context(), r, settle)
	require.NoError(t, err)
	assert.Contains(t, e.Refusal, "another tenant or escalation")
	assert.Empty(t, records[record.Directive](t, r.store.Dir))
}
