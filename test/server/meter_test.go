package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/testkit"
)

// calling opens a pool hand's run that may call a model.
func (s *site) calling(worker client.Conn, name string, flags ...string) client.Hand {
	s.t.Helper()
	hand := client.Hand{Conn: worker, Hold: s.claim(worker, s.order(name, flags...), "w", client.ConfinedHand)}
	must(hand.Grant(s.t.Context(), &client.Grant{Program: "/bin/agent", Level: client.LevelLandlock, API: []string{"openai"}}, nil))(s.t)
	return hand
}

func TestTwoServersShareOneDailyCap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.OK("price", "set", "m", "--input", "1000", "--output", "1000")
	s.OK("config", "set", "hands.daily_cap", "1")
	var callers sync.WaitGroup
	var billed atomic.Int64
	for i, server := range []*testkit.Server{s.Server, s.Serve()} {
		hand := s.calling(dial(t, server.URL, s.worker), fmt.Sprint("job-", i))
		req := client.ReserveCallRequest{Hold: hand.Hold, Model: "m", InputTokens: 40, OutputTokens: 100, MinOutput: 10, WaitMS: 60_000}
		for range 4 {
			callers.Go(func() {
				for {
					call, err := client.ReserveCall.Do(t.Context(), hand.Conn, req)
					if client.CodeOf(err) == client.Timeout {
						continue
					}
					if err != nil {
						assert.Equal(t, client.OverCeiling, client.CodeOf(err))
						return
					}
					billed.Add(50)
					_, err = client.SettleCall.Do(t.Context(), hand.Conn, client.SettleCallRequest{Hold: hand.Hold, Call: call.Call, Used: &guard.Tokens{Input: 40, Output: 10}})
					assert.NoError(t, err)
				}
			})
		}
	}
	callers.Wait()
	assert.EqualValues(t, 1000, billed.Load())
	assert.Contains(t, s.OK("status"), "1000 tokens, and $1.00 of $1.00")
	s.OK("chain", "verify")
}

func TestAReserveIsOneFlushAndOutlastsItsServer(t *testing.T) {
	t.Parallel()
	var flushes atomic.Int64
	s := interceptAll(t, func(call testkit.Call) error {
		if call.Op == testkit.Flush {
			flushes.Add(1)
		}
		return nil
	})
	hand := s.calling(dial(t, s.URL, s.worker), "job", "--budget", "500", "--budget-unit", "tokens")
	before := flushes.Load()
	must(client.ReserveCall.Do(t.Context(), hand.Conn, client.ReserveCallRequest{Hold: hand.Hold, Model: "m", InputTokens: 100, OutputTokens: 200}))(t)
	assert.Equal(t, before+1, flushes.Load())
	s.Stop(syscall.SIGKILL)
	run := testkit.One[client.RunRow](t, s.With("IRIN_NOW=2027-01-02T10:00:00Z").OK("runs", "show", hand.ID, "--json"))
	assert.Equal(t, []any{client.CauseSilence, int64(300), int64(1)}, []any{*run.EndCause, run.Spent, run.Usage.AtReserve})
}

func TestAReportWaitsOutAFullDisk(t *testing.T) {
	t.Parallel()
	// The disk has room again after a refusal, and then fills once more, in the middle of the delivery.
	var refusals atomic.Int64
	s := interceptAll(t, func(call testkit.Call) error {
		if call.Op == testkit.Write && strings.Contains(call.Path, "/store/") && refusals.CompareAndSwap(1, 0) {
			return syscall.ENOSPC
		}
		return nil
	})
	hand := s.calling(dial(t, s.URL, s.worker), "job")
	window, done := client.RetryWindow(t.Context(), client.RetryPatience)
	defer done()
	report := strings.Repeat("finished\n", 10_000)
	refusals.Store(1)
	account := must(client.Retry(window, func(ctx context.Context) (client.Account, error) { return hand.Account(ctx, strings.NewReader(report)) }))(t)
	require.True(t, refusals.CompareAndSwap(0, 1))
	must(client.Retry(window, func(ctx context.Context) (client.Changed, error) {
		return client.Ack.Do(ctx, hand.Conn, client.AckRequest{Hold: hand.Hold, Account: account})
	}))(t)
	require.Zero(t, refusals.Load())
	assert.Equal(t, report, s.OK("outbox", "result", hand.ID))
	s.OK("chain", "verify")
}

func TestWhatAWorkerRecordsOfItsRunStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const hostile = "<script>\x1b[2J\u202e\nhand  confined"
	worker, ctx := dial(t, s.URL, s.worker), t.Context()
	hand := client.Hand{Conn: worker, Hold: s.claim(worker, s.order("job"), "w", client.NetworkedHand)}
	list := []string{hostile}
	grant := client.Grant{Program: hostile, Agent: hostile, Dir: hostile, Check: hostile, Read: list, Env: list, API: list, Allow: list, Net: true, Level: client.LevelLandlock}
	must(hand.Grant(ctx, &grant, list))(t)
	transcript := client.Transcript{Check: &client.GateVerdict{Command: hostile, Ending: hostile, Output: hostile}}
	transcript.Net = must(hand.Traffic(ctx, []client.NetEntry{{Kind: hostile, Host: hostile + "\xff" + strings.Repeat("\U0001F600", 999), Model: hostile, Reason: hostile}}))(t)
	must(client.Stop.Do(ctx, worker, client.StopRequest{Hold: hand.Hold, Cause: client.CauseGateRefused, Reason: "no", Transcript: transcript}))(t)

	page, net := s.OK("report"), s.Run("runs", "net", hand.ID)
	assert.NotContains(t, page, "<script>")
	for _, shown := range []string{
		page, net.Stderr + net.Stdout, s.OK("runs", "show", hand.ID), s.OK("outbox", "show", hand.ID), s.Pipe(s.OK("chain", "prove", hand.ID), "verify").Stdout,
	} {
		assert.Contains(t, shown, "OPEN NETWORK")
		assert.Regexp(t, "(?i)refused", shown)
		assert.NotRegexp(t, "\x1b|\u202e", shown)
		assert.True(t, shown == page || !strings.Contains(shown, "\nhand  confined"), "a value passes for a label in:\n%s", shown)
	}
}

func TestAListThatIsNoneIsNotShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hand := s.calling(dial(t, s.URL, s.worker), "job")
	assert.Contains(t, s.Run("runs", "net", hand.ID).Stderr, "recorded when the run ends")
	file := must(client.PutEvidence.Do(t.Context(), hand.Conn, client.Upload{Hold: hand.Hold, Content: strings.NewReader("{}\nnot JSON\n")}))(t)
	stop := client.StopRequest{Hold: hand.Hold, Cause: client.CauseExited, Reason: "no", Transcript: client.Transcript{Net: &client.Traffic{List: file}}}
	must(client.Stop.Do(t.Context(), hand.Conn, stop))(t)
	result := s.Run("runs", "net", hand.ID)
	assert.Equal(t, []any{6, ""}, []any{result.Status, result.Stdout})
	assert.Contains(t, result.Stderr, "is not a list of calls")
}
