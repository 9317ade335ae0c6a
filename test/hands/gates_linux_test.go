package hands

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// slowGate sets a gate that leaves a file for each start, waits for the file "go", and passes a report of "good".
func (s *site) slowGate() {
	s.OK("config", "set", "gate.command",
		`cd `+s.Work+`; touch "gate.$$"; until [ -e go ]; do sleep 0.05; done; grep -qx good "$IRIN_REPORT_FILE"`)
}

func (s *site) gatesStarted() int {
	found, _ := filepath.Glob(filepath.Join(s.Work, "gate.*"))
	return len(found)
}

func (s *site) awaitGates(n int) {
	s.t.Helper()
	s.await("the gates have started", func() bool { return s.gatesStarted() >= n })
}

func (s *site) ack(hand *testkit.Shell, report string) *testkit.Process {
	return s.Start(hand.Command("outbox", "ack", "--report", report))
}

// remote returns the hand's shell with a worker's token for a new server.
func (s *site) remote(hand *testkit.Shell, token string) *testkit.Shell {
	return hand.With("IRIN_SERVER="+s.Serve().URL, "IRIN_TOKEN="+token)
}

func TestOneGateJudgesARunAtATime(t *testing.T) {
	t.Parallel()
	for first, want := range map[string]struct {
		status       client.Status
		cause        record.Cause
		exit, repeat int
	}{"good": {client.Acked, record.Delivered, 0, 0}, "bad": {client.Staged, record.GateRefused, 3, 5}} {
		t.Run(first, func(t *testing.T) {
			s := newSite(t)
			s.slowGate()
			id := s.submit("job")
			hand := s.claim()
			remote := s.remote(hand, s.Token("worker"))
			judged := s.ack(remote, first)
			s.awaitGates(1)
			others := []*testkit.Process{s.ack(hand, "worse"), s.ack(remote, "worst")}
			repeat := s.ack(hand, first)
			s.OK("status") // by now the others are likely to be waiting
			s.write("go", "")

			judged.Exits(want.exit)
			repeat.Exits(want.repeat)
			for _, other := range others {
				other.Exits(5)
			}
			assert.Equal(t, 1, s.gatesStarted())
			assert.Equal(t, first == "good", s.ended(id, want.status, want.cause).Gate.Passed)
			assert.Equal(t, first, s.row(id).Account.Report)
			left, err := os.ReadDir(s.Path("locks"))
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}

func TestAnAckWithAnotherAccountIsNoRepeat(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	hand := s.claim()
	s.ack(hand, "one").Exits(0)
	assert.Contains(t, s.ack(hand, "two").Exits(5), "with another account")
	s.Start(hand.Command("outbox", "ack", "--report", "one", "--artifact", s.write("more", "x"))).Exits(5)
	s.irin("outbox", "ack", id, "--operator", "--report", "two").Exits(5)
	s.ack(hand, "one").Exits(0)
	s.irin("outbox", "ack", id, "--operator").Exits(0)
	assert.Equal(t, "one", s.OK("outbox", "result", id))
}

func TestAVerdictIsRecordedWhateverHappensMeanwhile(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(s *site, hand *testkit.Shell, id string){
		"a cancel":           func(s *site, _ *testkit.Shell, id string) { s.OK("outbox", "cancel", id) },
		"the worker's nack":  func(_ *site, hand *testkit.Shell, _ string) { hand.OK("outbox", "nack", "--reason", "never mind") },
		"another gate":       func(s *site, _ *testkit.Shell, _ string) { s.OK("config", "set", "gate.command", "true") },
		"another artifact":   func(s *site, hand *testkit.Shell, _ string) { hand.OK("hand", "attach", s.write("late", "x")) },
		"the token's ending": func(s *site, _ *testkit.Shell, _ string) { s.OK("token", "revoke", "hand") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.slowGate()
			id := s.submit("job")
			hand := s.claim()
			ack := s.ack(s.remote(hand, s.Token("worker", "--name", "hand")), "good")
			s.awaitGates(1)
			meanwhile(s, hand, id)
			s.write("go", "")
			assert.NotZero(t, ack.Wait())
			s.await("the verdict is recorded", func() bool { return len(s.records("verdict")) == 1 })
			row := s.row(id)
			assert.NotEqual(t, client.Acked, row.Status)
			assert.True(t, row.Run.Gate.Passed)
			assert.Contains(t, s.Pipe(s.OK("chain", "prove", id), "verify").Stdout, "valid")
		})
	}
}

func TestHangingUpDropsNoRefusal(t *testing.T) {
	s := newSite(t)
	s.slowGate()
	id := s.submit("job")
	ack := s.ack(s.remote(s.claim(), s.Token("worker")), "bad")
	s.awaitGates(1)
	ack.Signal(syscall.SIGKILL).Exits(-1)
	s.write("go", "")
	s.await("the run has ended", func() bool { return s.row(id).Status != client.Claimed })
	s.ended(id, client.Staged, record.GateRefused)
}

func TestAKilledAckFreesTheGate(t *testing.T) {
	s := newSite(t)
	s.slowGate()
	s.submit("job")
	hand := s.claim()
	first := s.ack(hand, "good")
	s.awaitGates(1)
	first.Signal(syscall.SIGKILL).Exits(-1)
	second := s.ack(hand, "good")
	s.awaitGates(2)
	s.write("go", "")
	second.Exits(0)
	s.await("the first gate is cleaned up", func() bool { return len(s.scratchFolders()) == 0 })
}

func TestOneTenantCannotTakeEveryGate(t *testing.T) {
	const share = 8
	s := newSite(t)
	s.slowGate()
	var acks []*testkit.Process
	for i := range share + 3 {
		s.submit(fmt.Sprint("job", i))
		acks = append(acks, s.ack(s.claim("--lease", "30s"), "good"))
	}
	// Each ack lengthens its lease once it is judged or waiting.
	s.await("all have arrived", func() bool { return len(s.records("heartbeat")) >= len(acks) })
	s.awaitGates(share)
	s.submit("other", "--tenant", "beta")
	acks = append(acks, s.ack(s.claim("--tenant", "beta"), "good"))
	s.awaitGates(share + 1)
	assert.Equal(t, share+1, s.gatesStarted())
	s.write("go", "")
	for _, ack := range acks {
		ack.Exits(0)
	}
}

func TestTheRecordSaysWhoVouchesForAHand(t *testing.T) {
	s := newSite(t)
	signed, unsigned := s.submit("signed"), s.submit("unsigned")
	s.deliver(signed, "echo done")
	s.hold(unsigned).Signal(syscall.SIGKILL).Exits(-1) // Nothing is signed until a run is closed.
	testkit.Await(t, "the scratch folder to go", func() bool { return len(s.scratchFolders()) == 0 })
	for id, voucher := range map[string]client.Voucher{signed: record.ByWorkerKey, unsigned: record.ByClaimer} {
		assert.Equal(t, voucher, s.row(id).Run.HandVouchedBy)
		receipt := s.Pipe(s.OK("chain", "prove", id), "verify").Stdout
		for _, shown := range []string{s.OK("outbox", "show", id), s.OK("runs", "show", id), receipt} {
			assert.Contains(t, shown, "confined, "+voucher.Meaning())
		}
	}
	page := s.OK("report")
	assert.Contains(t, page, "confined, as an enrolled worker key vouches")
	assert.Contains(t, page, "confined, on the claimer&#39;s word alone")
}
