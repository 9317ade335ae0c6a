package hands

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// queue returns the site's only queue.
func (s *site) queue() client.Queue {
	s.t.Helper()
	return testkit.One[client.Queue](s.t, s.OK("queue", "list", "--json"))
}

func TestALanesLimitHoldsAcrossProcesses(t *testing.T) {
	s := newSite(t)
	var ids []string
	for i := range 10 {
		ids = append(ids, s.submit(fmt.Sprint("job", i)))
	}
	workers := []*testkit.Process{s.hold(ids[0]), s.hold(ids[1]), s.pool(held, "--drain"), s.pool(held, "--drain")}
	s.awaitStart(ids[3])
	s.run("true").Exits(4)
	s.run("true", "--id", ids[9]).Exits(4)
	for _, id := range ids {
		s.release(id, 0)
	}
	for _, worker := range workers {
		worker.Exits(0)
	}
	open, most := 0, 0
	for _, r := range s.records("claim", "ack") {
		open += map[string]int{"claim": 1, "ack": -1}[r.Kind]
		most = max(most, open)
	}
	assert.Equal(t, 4, most)
	assert.Len(t, s.records("ack"), 10)
}

func TestAFullLaneHoldsUpOnlyItsOwnPoolHands(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "lane.external", "1")
	first, second := s.submit("first"), s.submit("second")
	irin := s.hold(first)
	s.run("true").Exits(4) // the other lanes lend nothing

	person := s.submit("person", "--lane", "conversation")
	s.run("true").Exits(0)
	s.ended(person, client.Acked, record.Delivered)

	free := s.claim()
	s.release(first, 0)
	irin.Exits(0)
	third := s.submit("third")
	s.pool("true", "--drain").Exits(0)
	s.ended(third, client.Acked, record.Delivered)
	free.OK("outbox", "ack")
	assert.Equal(t, record.Free, s.ended(second, client.Acked, record.Delivered).Hand)
}

func TestAKilledIrinsSlotComesFreeWithItsLease(t *testing.T) {
	s := newSite(t, "--test")
	s.OK("config", "set", "lane.external", "1")
	s.hold(s.submit("first", "--max-attempts", "1"), "--lease", "5m").Signal(syscall.SIGKILL).Exits(-1)
	s.await("the scratch folder is gone", func() bool { return len(s.scratchFolders()) == 0 })
	second := s.submit("second")
	s.run("true").Exits(4)
	s.skipAhead(6 * time.Minute)
	s.deliver(second, "true")
}

func TestAQueueKeepsItsSlotBetweenSteps(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "lane.external", "1")
	one, two := s.submit("one", "--queue", "q"), s.submit("two", "--queue", "q")
	s.irin("claim").Exits(4)
	s.irin("claim", one).Exits(5)
	s.run("true", "--id", two).Exits(5)
	s.deliver(one, "true")

	arrival := s.submit("arrival", "--priority", "9")
	waiter := s.run("true", "--id", arrival, "--wait", "1m")
	s.run("true", "--id", arrival).Exits(4)
	assert.Equal(t, "between steps", s.queue().State)
	s.deliver(two, "true")
	waiter.Exits(0)

	runs := s.runs()
	require.Len(t, runs, 3)
	assert.Equal(t, arrival, runs[0].ID.String())
	assert.Equal(t, "drained", s.queue().State)
}

func TestAQueueStopsAtAStepUntilTheOperatorActs(t *testing.T) {
	t.Parallel()
	returned := func(s *site) { s.run("exit 1").Exits(7) }
	expired := func(s *site) { s.skipAhead(2 * time.Hour) }
	for name, c := range map[string]struct {
		stop func(*site)
		act  []string
		then string
	}{
		"returned, extended":  {returned, []string{"extend", "--attempts", "+1"}, "two three"},
		"returned, cancelled": {returned, []string{"cancel"}, "three"},
		"expired, extended":   {expired, []string{"extend", "--ttl", "+1h"}, "two three"},
		"expired, cancelled":  {expired, []string{"cancel"}, "three"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "--test")
			s.OK("config", "set", "lane.external", "1")
			s.deliver(s.submit("zero", "--queue", "q"), "true")
			one := s.submit("one", "--queue", "q")
			two := s.submit("two", "--queue", "q", "--max-attempts", "1", "--ttl", "1h")
			s.submit("three", "--queue", "q", "--priority", "9")
			s.deliver(one, "true")
			c.stop(s)
			assert.Equal(t, []any{"stopped", false}, []any{s.queue().State, s.queue().Slot})
			s.pool("false", "--drain").Exits(0)
			s.deliver(s.submit("arrival"), "true")

			s.OK(append([]string{"outbox", c.act[0], two}, c.act[1:]...)...)
			var order []string
			for _, row := range testkit.Lines[client.Row](t, s.pool(`printf "$IRIN_JOB"`, "--drain", "--json").Exits(0)) {
				order = append(order, row.Account.Report)
			}
			assert.ElementsMatch(t, strings.Fields(c.then), order)
			assert.Equal(t, "three", s.runs()[0].Account.Report)
		})
	}
}

func TestThePoolIsOffByDefault(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	drain := []string{"pool", "--drain", "--", "true"}
	s.irin(drain...).Exits(3)
	for _, value := range []string{"", "0", "yes"} {
		s.Start(s.With("WATCH_WORKER_ENABLED=" + value).Command(drain...)).Exits(3)
	}
	assert.Nil(t, s.row(id).Run)
	s.Start(s.With("WATCH_WORKER_ENABLED=true").Command(drain...)).Exits(0)
}

func TestADrainingPoolWaitsOutADelay(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--max-attempts", "2")
	s.pool("false", "--drain").Exits(7)
	assert.EqualValues(t, 2, s.ended(id, client.Returned, record.Exited).Attempt)
}

// With the race detector, this is the test that has every goroutine of the supervisor at work.
func TestABusyPool(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "gate.command", "true")
	plain := s.Bin
	s.Bin = testkit.CheckedBin(t)
	cmd := s.With(poolOn, "PATH="+plain+":/usr/bin:/bin").Command(shellHand("pool",
		rawCall+`for i in $(seq 25); do rawCall '{"say":{"text":"x"}}'; done; echo x | irin hand attach --name a -; `+held,
		[]string{"--lease", "12s"})...)
	s.Bin = plain
	pool := s.Start(cmd)

	delivered, cancelled, interrupted := s.submit("one"), s.submit("two"), s.submit("three", "--ceiling", "10m")
	for _, id := range []string{delivered, cancelled, interrupted} {
		s.awaitStart(id)
	}
	s.OK("outbox", "extend", interrupted, "--ceiling", "+1m")
	s.OK("outbox", "cancel", cancelled)
	s.release(delivered, 0)
	s.OK("outbox", "wait", delivered)
	s.await("a lease was renewed", func() bool { return len(s.records("heartbeat")) > 2 })
	pool.Signal(syscall.SIGINT).Exits(0)

	s.ended(cancelled, client.Cancelled, record.Cancelled)
	s.ended(interrupted, client.Staged, record.Interrupted)
	assert.Len(t, s.records("output"), 3)
}
