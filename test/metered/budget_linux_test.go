package metered

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestAHandStaysWithinItsBudgetAndUsesMostOfIt(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a loop that ignores refusals": `while :; do ask 4000; done`,
		"a loop that then exits 0":     `while ask 4000; do irin hand say --spent 1; done; true`,
		"50 calls at once":             `for i in $(seq 50); do ask 4000 & done; wait`,
	} {
		for _, where := range []string{"local", "remote"} {
			t.Run(name+", "+where, func(t *testing.T) {
				s := newSite(t, uses(1500))
				if where == "remote" {
					s.through(s.Serve().URL)
				}
				id := s.submit(tokens("20000")...)
				assert.Contains(t, s.run(script).Exits(7), "for the cause budget")
				run := s.ended(id, record.Budget)
				assert.Equal(t, client.Returned, s.row(id).Status)
				assert.LessOrEqual(t, s.billed(), int64(20000))
				assert.Greater(t, s.billed(), int64(18000))
				bill := s.model.Bill()
				assert.Equal(t, []int64{s.billed(), bill.Calls, bill.Input, bill.Output},
					[]int64{run.Spent, run.Usage.Calls, run.Usage.InputTokens, run.Usage.OutputTokens})
			})
		}
	}
}

func TestABudgetInCentsCountsAtTheOperatorsPrices(t *testing.T) {
	s := newSite(t, uses(1000))
	s.OK("price", "set", "script*", "--input", "3", "--output", "15")
	id := s.submit("--budget", "10", "--budget-unit", "cents")
	s.run(`while :; do ask 4000; done`).Exits(7)
	bill := s.model.Bill()
	cost := 3*bill.Input + 15*bill.Output
	assert.EqualValues(t, cost, s.ended(id, record.Budget).Usage.Cost)
	assert.LessOrEqual(t, cost, int64(100_000))
	assert.Greater(t, cost, int64(90_000))
}

// held is a model that does not answer until the test lets it.
func held(t *testing.T) (script func(provider.Request) provider.Turn, answer func()) {
	released := make(chan struct{})
	return func(provider.Request) provider.Turn {
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return provider.Turn{Text: "At last."}
	}, func() { close(released) }
}

func (s *site) awaitCall() {
	s.t.Helper()
	testkit.Await(s.t, "a call", func() bool { return len(s.model.Requests()) > 0 })
}

func TestKillingIrinInACallLosesNoSpending(t *testing.T) {
	script, answer := held(t)
	s := newSite(t, script, "--test")
	id, tmp := s.submit(tokens("5000")...), t.TempDir()
	s.worker = s.worker.With("TMPDIR=" + tmp)
	irin := s.run(`ask 4000`)
	s.awaitCall()
	irin.Signal(syscall.SIGKILL).Exits(-1)
	answer()
	testkit.Await(t, "the reaper to clean up", func() bool { left, _ := os.ReadDir(tmp); return len(left) == 0 })

	later := "IRIN_NOW=" + time.Now().Add(time.Minute).UTC().Format(time.RFC3339)
	s.Shell, s.worker = s.With(later), s.worker.With(later)
	assert.Greater(t, s.ended(id, record.Silence).Spent, int64(4000))
	s.run(`ask 4000`).Exits(0)
	assert.Less(t, s.model.Requests()[1].Cap, int64(1000), "the next attempt has only what is left")
}

func TestACallThatIsCutByACancelCountsAtItsReserve(t *testing.T) {
	script, _ := held(t)
	s := newSite(t, script)
	id := s.submit(tokens("5000")...)
	irin := s.run(`ask 4000`)
	s.awaitCall()
	s.OK("outbox", "cancel", id)
	irin.Exits(7)
	assert.Greater(t, s.ended(id, record.Cancelled).Spent, int64(4000))
	assert.True(t, testkit.One[client.NetEntry](t, s.OK("runs", "net", id, "--json")).AtReserve)
}

func TestACallUnderWayIsNotSilence(t *testing.T) {
	const silence = 7 * time.Second
	script, answer := held(t)
	s := newSite(t, script)
	id := s.submit("--silence", silence.String())
	irin := s.run(`ask 100; sleep 600`)
	s.awaitCall()
	time.Sleep(silence + time.Second)
	answer()
	irin.Exits(7)
	s.ended(id, record.Silence)
	assert.Contains(t, s.OK("runs", "log", id), "At last.")
}

// newEndlessDay returns a site whose store's clock stands at noon tomorrow. Near midnight, a draining pool
// would wait for the next day.
func newEndlessDay(t *testing.T, script func(provider.Request) provider.Turn) *site {
	t.Helper()
	s := newSite(t, script, "--test")
	now := "IRIN_NOW=" + time.Now().Truncate(24*time.Hour).Add(36*time.Hour).UTC().Format(time.RFC3339)
	s.Shell, s.worker = s.With(now), s.worker.With(now)
	return s
}

func TestEightPoolsShareOneDailyCap(t *testing.T) {
	s := newEndlessDay(t, uses(1000))
	s.OK("price", "set", "scripted", "--input", "3", "--output", "15")
	s.OK("config", "set", "hands.daily_cap", "0.50")
	s.OK("config", "set", "lane.external", "8")
	var pools []*testkit.Process
	for i := range 8 {
		if i == 4 {
			s.through(s.Serve().URL)
		}
		topic := string(rune('a' + i))
		s.submit("--topic", topic)
		pools = append(pools, s.start("pool", `while :; do ask 2000; done`, "--topic", topic))
	}
	for _, pool := range pools {
		testkit.Await(t, "the pool to pause", func() bool { return strings.Contains(pool.Printed(), "until the next UTC day") })
		pool.Signal(syscall.SIGTERM).Exits(0)
	}
	bill := s.model.Bill()
	cost := 3*bill.Input + 15*bill.Output
	assert.LessOrEqual(t, cost, int64(500_000))
	assert.Greater(t, cost, int64(450_000))

	runs := testkit.Lines[client.RunRow](t, s.OK("runs", "list", "--json"))
	require.Len(t, runs, 8)
	for _, run := range runs {
		s.ended(run.ID.String(), record.Budget)
		assert.Equal(t, client.Staged, s.row(run.ID.String()).Status, "it waits for tomorrow")
		if run.Usage != nil {
			cost -= int64(run.Usage.Cost)
		}
	}
	assert.Zero(t, cost, "the chain and the bill agree")

	s.OK("config", "set", "lane.external", "1")
	s.submit()
	s.submit()
	assert.Contains(t, s.start("pool", `ask 2000`, "--drain").Exits(3), "over_daily_ceiling")
}

// With the race detector, this is the test that has a pool's gateways, workspaces and checks all at work.
func TestABusyPool(t *testing.T) {
	s := newSite(t, uses(1500))
	delivered := []string{s.submit("--queue", "q"), s.submit("--queue", "q"), s.submit()}
	spent := s.submit(tokens("2000")...)
	s.worker = s.worker.With("PATH=" + s.Bin + ":/usr/bin:/bin")
	s.worker.Bin = testkit.CheckedBin(t)
	s.start("pool", `ask 1500 & ask 1500 & ask 1500 & echo more | tee -a notes.txt | irin hand attach --name a -; wait`,
		"--drain", "--workspace", "--check", "cat notes.txt", "--allow", "example.com").Exits(7)
	s.ended(spent, record.Budget)
	for i, want := range []string{"more\n", "more\nmore\n", "more\n"} {
		assert.Equal(t, want, s.ended(delivered[i], record.Delivered).Check.Output)
	}
}

func TestAnAnswerThatTheBudgetCutShortIsNotDelivered(t *testing.T) {
	s := newSite(t, uses(5000))
	id := s.submit(tokens("1000")...)
	s.run(`ask 5000`).Exits(7)
	assert.Contains(t, s.ended(id, record.Budget).Reason, "cut short")
	assert.Contains(t, s.OK("runs", "net", id, "--json"), "cut short")
	assert.NotEmpty(t, s.row(id).Account.Report, "the work so far")
}

func TestABudgetThatNothingWouldCountIsPassedOver(t *testing.T) {
	s := newSite(t, uses(1))
	for _, terms := range [][]string{{"--budget-unit", "Tokens"}, {"--budget-unit", "token"}, {"--budget-unit", "ktokens"}, {"--budget-unit", "USD"}, nil} {
		id := s.submit(append(terms, "--budget", "100")...)
		assert.Contains(t, s.run(`ask 10`, "--id", id).Exits(5), "meters only --budget-unit tokens or cents")
		assert.Zero(t, s.row(id).Attempts)
	}
	s.run(`ask 10`, "--id", s.submit("--budget", "100", "--budget-unit", "lines")).Exits(0)
	assert.Len(t, s.model.Requests(), 1)
}

func TestACallThatNoDayHasRoomForPausesNoPool(t *testing.T) {
	s := newEndlessDay(t, uses(1))
	s.OK("config", "set", "hands.daily_tokens", "1000")
	s.OK("config", "set", "lane.external", "1")
	large, small := s.submit("--job", strings.Repeat("word ", 1000)), s.submit()
	s.start("pool", `ask "10,\"system\":\"$IRIN_JOB\""`, "--drain").Exits(7)
	s.ended(large, record.Budget)
	s.ended(small, record.Delivered)
}

func TestACallThatTodayHasNoRoomForPausesNoPool(t *testing.T) {
	s := newEndlessDay(t, uses(1000))
	s.OK("config", "set", "hands.daily_tokens", "3000")
	s.OK("config", "set", "lane.external", "1")
	first, large, small := s.submit(), s.submit("--job", strings.Repeat("word ", 1600)), s.submit()
	assert.NotContains(t, s.start("pool", `ask "1000,\"system\":\"$IRIN_JOB\""`, "--drain").Exits(7), "over_daily_ceiling")
	s.ended(first, record.Delivered)
	s.ended(large, record.Budget)
	assert.Equal(t, client.Staged, s.row(large).Status, "it waits for tomorrow")
	s.ended(small, record.Delivered)
}

func TestAnAnswerThatTheDailyCapCutShortWaitsForTomorrow(t *testing.T) {
	s := newEndlessDay(t, uses(2000))
	s.OK("config", "set", "hands.daily_tokens", "3000")
	id := s.submit(tokens("100000")...)
	s.run(`ask 2000; ask 2000`).Exits(7)
	assert.Contains(t, s.ended(id, record.Budget).Reason, "cut short")
	assert.Equal(t, client.Staged, s.row(id).Status)
}
