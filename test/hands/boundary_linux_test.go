package hands

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

const (
	// deaf makes a hand that only SIGKILL ends.
	deaf = `trap "" TERM; `
	// ticking prints the time in milliseconds, for ever.
	ticking = `while date +%s%3N; do sleep 0.25; done`
)

func TestSilenceStopsAHandAndKeepsItsWork(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--silence", short.String(), "--max-attempts", "1")
	// The lease is renewed within the silence, which must not restart the silence timer.
	s.run(deaf+`echo sda | irin hand attach --name disks -; echo "one disk so far"; date +%s%3N >&2`+forever,
		"--lease", "12s").Exits(7)

	run := s.ended(id, client.Returned, record.Silence)
	assert.Equal(t, "stopped", *run.Outcome)
	assert.NotEmpty(t, s.records("heartbeat"))
	onTime(t, int64(s.numbers(s.OK("runs", "log", id))[0])+short.Milliseconds(), *run.ClosedAtMS)
	assert.Equal(t, "sda\n", s.OK("runs", "artifact", id, "disks"))
	shown := s.OK("outbox", "show", id)
	for _, line := range []string{`work so far +one disk so far`, `still owed +a list of disks`, `last run +stopped \(silence\)`} {
		assert.Regexp(t, line, shown)
	}
}

func TestAHandThatNeverMadeASoundIsNotPaidForAgain(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--silence", "1s")
	assert.Contains(t, s.run("true"+forever).Exits(7), "probably buffering")
	run := s.ended(id, client.Returned, record.Silence)
	onTime(t, run.OpenedAtMS+1000, *run.ClosedAtMS)
}

func TestEachSoundRestartsTheSilence(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"stdout":             `for i in $(seq 9); do echo .; sleep 1; done`,
		"stderr":             `for i in $(seq 9); do echo . >&2; sleep 1; done`,
		"a call":             `for i in $(seq 9); do irin hand doc plan; sleep 1; done`,
		"a declared silence": `echo before; irin hand say --quiet-for 1m; sleep 9`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job", "--silence", short.String())
			s.deliver(id, script)
			assert.Greater(t, s.row(id).Run.DurationMS, short.Milliseconds())
		})
	}
}

func TestADeclaredSilenceIsOnlyOne(t *testing.T) {
	t.Parallel()
	for name, activity := range map[string]string{"output": "sleep 1; echo built", "a call": "irin hand say built"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job", "--silence", short.String(), "--ceiling", "1m")
			s.run("irin hand say --quiet-for 20m; " + activity + forever).Exits(7)
			s.ended(id, client.Staged, record.Silence)
		})
	}
}

func TestAPauseOfIrinIsNotTheHandsSilence(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--silence", short.String())
	irin := s.run("(" + ticking + ") & " + held)
	s.awaitStart(id)
	s.Freeze(irin.Cmd.Process)
	time.Sleep(short + time.Second) // the pause itself
	irin.Signal(syscall.SIGCONT)
	s.OK("outbox", "extend", id, "--attempts", "+1")
	s.release(id, 0)
	irin.Exits(0)
}

func TestTheCeilingStopsAnyHand(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"chatty": "", "with a declared silence": "irin hand say --quiet-for 30m; "} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job", "--ceiling", short.String())
			s.run(deaf + before + ticking).Exits(7)
			run := s.ended(id, client.Returned, record.Ceiling)
			onTime(t, run.OpenedAtMS+short.Milliseconds()-500, *run.ClosedAtMS)
			assert.LessOrEqual(t, run.DurationMS, short.Milliseconds())
			assert.LessOrEqual(t, int64(slices.Max(s.numbers(s.OK("runs", "log", id)))), run.OpenedAtMS+short.Milliseconds()+lateMS)
			s.run("true").Exits(4)
		})
	}
}

// usedUp returns a directive of whose minute a free hand has used all but the time given.
func (s *site) usedUp(name string, left time.Duration) string {
	s.t.Helper()
	at := func(t time.Time) { s.Env = append(s.Env, "IRIN_NOW="+t.UTC().Format(time.RFC3339Nano)) }
	now := time.Now().Truncate(time.Second)
	at(now)
	id := s.submit(name, "--ceiling", "1m")
	hand := s.claim(id)
	at(now.Add(time.Minute - left))
	hand.With(s.Env[len(s.Env)-1]).OK("outbox", "nack", "--reason", "for a fresh start")
	return id
}

func TestANackAndAClaimDoNotRenewTheCeiling(t *testing.T) {
	s := newSite(t, "--test")
	id := s.usedUp("job", 2*time.Second)
	s.run(`echo started; sleep 600`).Exits(7)
	assert.EqualValues(t, 2, s.ended(id, client.Returned, record.Ceiling).Attempt)
}

func TestACeilingTooShortToStartInDoesNotEndThePool(t *testing.T) {
	s := newSite(t, "--test")
	short, next := s.usedUp("short", time.Millisecond), s.submit("next")
	s.OK("config", "set", "lane.external", "1")
	assert.Contains(t, s.pool("true", "--drain").Exits(7), "1 directive went undelivered")
	s.ended(short, client.Returned, record.Ceiling)
	s.ended(next, client.Acked, record.Delivered)
}

func TestACancelEndsAHandWithTermAndThenKill(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	irin := s.run(`trap "echo warned" TERM; (` + deaf + printPIDs + ` started` + forever + `) & wait; wait`)
	pids := s.pids(s.awaitStart(id))
	s.OK("outbox", "cancel", id)
	irin.Exits(7)

	run := s.ended(id, client.Cancelled, record.Cancelled)
	assert.True(t, allGone(pids))
	assert.Contains(t, s.OK("runs", "log", id), "warned")
	// The output is recorded once the last process is gone, which is after the grace.
	onTime(t, *run.ClosedAtMS+400, s.records("output")[0].At)
}

func TestAnExtensionReachesARunningHand(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"--ceiling", "--silence"} {
		t.Run(limit, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job", limit, short.String())
			irin := s.run("echo started; sleep 9")
			s.awaitStart(id)
			s.OK("outbox", "extend", id, limit, "+1m")
			irin.Exits(0)
			assert.Greater(t, s.row(id).Run.DurationMS, short.Milliseconds())
		})
	}
}

func TestSpendingPastWhatWasAcceptedStopsAHand(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--budget", "100", "--queue", "q")
	s.submit("behind", "--queue", "q")
	s.run(deaf+`irin hand say --spent 10 && irin hand accept +20 && irin hand say --spent 30 && echo "so far"
		irin hand accept +71; irin hand say --spent 31`+forever, "--estimate", "10").Exits(7)

	run := s.ended(id, client.Returned, record.Budget)
	assert.Equal(t, []int64{30, 31}, []int64{run.Accepted, run.Spent})
	onTime(t, *run.ClosedAtMS, s.records("output")[0].At)
	assert.Contains(t, s.OK("runs", "log", id), "accepting 71 more is past the budget")
	assert.Equal(t, "so far\n", s.row(id).Account.Report)
	assert.Equal(t, "stopped", s.queue().State)
}

func TestExit0AfterAnOverspendDeliversNothing(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--budget", "5")
	s.run(deaf + `irin hand say --spent 6; exit 0`).Exits(7)
	s.ended(id, client.Returned, record.Budget)
}

func TestABudgetCountsOverAllAttempts(t *testing.T) {
	s := newSite(t, "--test")
	id := s.submit("job", "--budget", "100")
	s.run(`irin hand say --spent 70; exit 1`).Exits(7)
	s.skipAhead(time.Minute)
	s.run(`irin hand say --spent 31`).Exits(7)
	assert.EqualValues(t, 30, s.ended(id, client.Returned, record.Budget).Accepted)

	s.OK("outbox", "extend", id, "--budget", "+11")
	s.deliver(id, `irin hand say --spent 10`)
	assert.Regexp(t, `budget used +111 of 111`, s.OK("outbox", "show", id))
}

func TestAFailedHandIsTriedAgainAfterAGrowingDelay(t *testing.T) {
	s := newSite(t, "--test")
	s.skipAhead(0)
	id := s.submit("job", "--max-attempts", "3")
	for attempt, script := range []string{"exit 3", "kill -KILL $$", "exit 3"} {
		s.skipAhead(time.Duration(attempt) * time.Minute)
		s.run(script).Exits(7)
		s.run("true").Exits(4)
	}
	s.ended(id, client.Returned, record.Exited)
	stops := s.records("stop")
	require.Len(t, stops, 3)
	assert.Contains(t, string(stops[0].Body), `"delay_ms":1000,`)
	assert.Contains(t, string(stops[1].Body), `"delay_ms":2000,`)
}
