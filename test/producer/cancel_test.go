package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
)

func TestAnEscalationCancelledInCouncilIsPaidForAndNotAnswered(t *testing.T) {
	t.Parallel()
	r, ctx, disk := newRig(t, atMorning()), t.Context(), client.EscalationRequest{ID: "disk"}
	r.arm(time.Hour)
	r.must(client.ClaimWriter.Do(ctx, r, record.WriterClaim{Holder: "p"}))
	r.escalate("disk")
	reserved, err := r.reserve("p", false)
	require.NoError(t, err)
	r.must(client.CancelEscalation.Do(ctx, r, client.CancelEscalationRequest{EscalationRequest: disk}))
	assert.Equal(t, reserved.Amount, r.state().InFlight)

	e, err := client.Settle.Do(ctx, r, client.SettleRequest{
		Holder: "p", Reserve: reserved.Seq, Reported: new(guard.Dollar), EndedWell: true, Directive: r.answer("disk"),
	})
	require.NoError(t, err)
	assert.Equal(t, []any{client.EscalationCancelled, guard.Dollar, guard.Dollar}, []any{e.Status, e.Cost, r.state().Today})
	summary, err := client.Summarize.Do(ctx, r, client.Scope{})
	require.NoError(t, err)
	assert.Zero(t, summary.Directives)
	next, err := r.reserve("p", false)
	require.NoError(t, err)
	assert.Zero(t, next.Seq, "it is in line again")
}
