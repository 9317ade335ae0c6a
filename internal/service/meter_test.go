package service_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
)

func tokens(budget int64) edit {
	return func(o *directive.Order, _ *fence.Proposal) { o.Terms.Budget, o.Terms.BudgetUnit = budget, "tokens" }
}

func (r run) reserve(input, output, waitMS int64) (client.Reservation, error) {
	return client.ReserveCall.Do(r.t.Context(), r.Conn, client.ReserveCallRequest{
		Hold: r.Hold, Model: "m", InputTokens: input, OutputTokens: output, MinOutput: 10, WaitMS: waitMS,
	})
}

func (r run) settle(call client.Reservation, used *guard.Tokens) {
	_, err := client.SettleCall.Do(r.t.Context(), r.Conn, client.SettleCallRequest{Hold: r.Hold, Call: call.Call, Used: used})
	assert.NoError(r.t, err)
}

func TestACallWaitsForThoseUnderWayAndThenTakesWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start(s.stage(tokens(1000)), "")
	first := must(r.reserve(100, 800, 0))(t)
	assert.Equal(t, client.Timeout, codeOf(r.reserve(50, 800, 0)), "50 tokens of output are left, but more will come back")
	var waiter sync.WaitGroup
	waiter.Go(func() {
		second, err := r.reserve(50, 800, 60_000)
		assert.Equal(t, []any{nil, int64(650)}, []any{err, second.OutputTokens})
		r.settle(second, nil)
	})
	r.settle(first, &guard.Tokens{Input: 100, Output: 200})
	waiter.Wait()
	r.settle(first, new(guard.Tokens)) // a repeat
	assert.Equal(t, client.OverBudget, codeOf(r.reserve(0, 800, 60_000)), "a call whose usage never arrived is not waited for")
	assert.Equal(t, &client.RunUsage{Usage: client.ModelUsage{Calls: 2, InputTokens: 150, OutputTokens: 850, Unpriced: 2, AtReserve: 1}}, s.show(r.Target).Row.Run.Usage)
}

func TestUnderTheDailyCapACallWaitsOnlyForLiveRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("hands.daily_tokens", "1000")
	theirs, ours := s.start(s.stage(inQueue("q")), ""), s.start(s.stage(), "")
	call := must(theirs.reserve(500, 500, 0))(t)
	assert.Equal(t, client.Timeout, codeOf(ours.reserve(1, 10, 0)))
	must(client.Cancel.Do(t.Context(), s.operator, client.CancelRequest{Target: theirs.Target}))(t)
	theirs.settle(call, new(guard.Tokens)) // too late
	assert.Equal(t, client.OverCeiling, codeOf(ours.reserve(1, 10, 60_000)))
	assert.Equal(t, &client.DailyUsage{Tokens: 1000, MaxTokens: new(int64(1000))}, must(client.Summarize.Do(t.Context(), s.operator, client.Scope{}))(t).Today)
}

func TestWhatAHandSaysItSpentIsLeftOutOfAMeteredRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start(s.stage(tokens(1000)), "")
	must(r.reserve(100, 200, 0))(t)
	for _, say := range []client.Say{{Spent: 1}, {Spent: 5000}, {AddSpent: 5}} {
		entry := must(r.Say(t.Context(), say))(t)
		assert.Equal(t, []any{client.Claimed, int64(300)}, []any{entry.Row.Status, entry.Limits.Spent})
		assert.Contains(t, say.Warning(entry.Row.Run), "does not count")
	}
}

func TestFiftyCallersUseMostOfABudgetAndTheReceiptStaysSmall(t *testing.T) {
	t.Parallel()
	const each, most = 30, 50
	const calls int64 = 500
	s := newSite(t)
	must(client.SetPrice.Do(t.Context(), s.operator, client.Price{Model: "m", Rates: &guard.Rates{Input: guard.Dollar, Output: 2 * guard.Dollar}}))(t)
	r := s.start(s.stage(tokens(calls*each)), "")
	var made atomic.Int64
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for {
				call, err := r.reserve(20, most, 600_000)
				if err != nil {
					assert.Equal(t, client.OverBudget, client.CodeOf(err))
					return
				}
				made.Add(1)
				r.settle(call, &guard.Tokens{Input: 20, Output: 10})
			}
		})
	}
	callers.Wait()
	require.Equal(t, calls, made.Load())
	r.stop(client.StopRequest{Cause: client.CauseBudget})

	finding, size := s.finding(r.Target)
	assert.Equal(t, client.Returned, finding.Status)
	assert.Equal(t, client.ModelUsage{Calls: calls, InputTokens: 20 * calls, OutputTokens: 10 * calls, Cost: guard.Micros(40 * calls)}, finding.Run.Usage.Usage)
	assert.Less(t, size, 16<<10)
}
