package hands

import (
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// daemonize leaves a locked folder, and a process in a session of its own that ignores SIGTERM and
// holds stderr open. It prints the IDs of that process and of the hand.
const daemonize = `mkdir -p ~/a/b; chmod 0 ~/a
	` + printPIDs + ` $(setsid sh -c '` + deaf + `sleep 600 >/dev/null & echo $!'); `

func TestNothingOutlivesARun(t *testing.T) {
	t.Parallel()
	for kind, flags := range map[string][]string{"confined": nil, "unconfined": {"--unconfined"}} {
		for name, c := range map[string]struct {
			end    func(s *site, id string, irin *testkit.Process)
			exit   int
			status client.Status
			cause  record.Cause
		}{
			"delivery": {func(s *site, id string, _ *testkit.Process) { s.release(id, 0) }, 0, client.Acked, record.Delivered},
			"failure":  {func(s *site, id string, _ *testkit.Process) { s.release(id, 1) }, 7, client.Staged, record.Exited},
			"Ctrl-C":   {func(_ *site, _ string, p *testkit.Process) { p.Signal(syscall.SIGINT) }, 7, client.Staged, record.Interrupted},
			"SIGTERM":  {func(_ *site, _ string, p *testkit.Process) { p.Signal(syscall.SIGTERM) }, 7, client.Staged, record.Interrupted},
			"hang-up":  {func(_ *site, _ string, p *testkit.Process) { p.Signal(syscall.SIGHUP) }, 7, client.Staged, record.Interrupted},
			"operator": {func(s *site, id string, _ *testkit.Process) { s.OK("outbox", "ack", id, "--operator") }, 7, client.Acked, record.OperatorAcked},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				s := newSite(t)
				id := s.submit("job")
				irin := s.run(daemonize+held, flags...)
				pids := s.pids(s.awaitStart(id))
				require.Len(t, pids, 2)
				require.False(t, allGone(pids[1:]))
				require.Len(t, s.scratchFolders(), 1)

				c.end(s, id, irin)
				irin.Exits(c.exit)
				assert.True(t, allGone(pids))
				s.ended(id, c.status, c.cause)
			})
		}
	}
}

func TestAKilledIrinLeavesOnlyTheOutput(t *testing.T) {
	s := newSite(t, "--test")
	id := s.submit("job", "--max-attempts", "1")
	irin := s.run(daemonize + held)
	log := s.awaitStart(id)
	pids := s.pids(log)
	irin.Signal(syscall.SIGKILL).Exits(-1)
	s.await("the hand is gone", func() bool { return allGone(pids) && len(s.scratchFolders()) == 0 })

	s.skipAhead(time.Minute)
	assert.Equal(t, log, s.OK("runs", "log", id))
	// The attempt counts, though nobody reported its end. The next pool hand's claim keeps the output.
	s.run("true").Exits(4)
	run := s.ended(id, client.Returned, record.Silence)
	require.NotNil(t, run.Output)
	assert.FileExists(t, s.Path("evidence", run.Output.Log.SHA256.String()))
	assert.Equal(t, log, s.OK("runs", "log", id))
	live, _ := filepath.Glob(s.Path("live", "*"))
	assert.Empty(t, live)
}

func TestALeaseLostInASleepKillsTheHand(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	irin := s.run(daemonize+held, "--lease", "9s")
	log := s.awaitStart(id)
	pids := s.pids(log)
	s.Freeze(irin.Cmd.Process)
	s.await("the hand is gone", func() bool { return allGone(pids) })
	// The hand dies first, and much sooner if irin had not yet read the answer to its last renewal.
	s.await("the lease has lapsed", func() bool { return s.row(id).Status != client.Claimed })
	irin.Signal(syscall.SIGCONT).Exits(7)

	assert.Equal(t, "the lease lapsed", s.ended(id, client.Staged, record.Silence).Reason)
	assert.Equal(t, log, s.OK("runs", "log", id))
	assert.Equal(t, "second\n", s.deliver(id, "echo second"))
}

func TestAHandWhoseRunWasTakenOverChangesNothing(t *testing.T) {
	s := newSite(t, "--test")
	id := s.submit("job")
	irin := s.hold(id)
	// To irin the second lease begins in the future, so any write of its own would end that as a step of the clock.
	s.Freeze(irin.Cmd.Process)
	s.skipAhead(time.Minute)
	s.claim(id).OK("outbox", "ack", "--report", "the second's")
	assert.Contains(t, irin.Signal(syscall.SIGCONT).Exits(7), "the lease lapsed")
	assert.Equal(t, "the second's", s.OK("outbox", "result", id))
	assert.Equal(t, "started\n", s.OK("runs", "log", id, "--attempt", "1"))
}

func TestAHandDoesNotEatItsCallersStdin(t *testing.T) {
	s := newSite(t)
	ids := s.submit("one") + "\n" + s.submit("two") + "\n"
	s.write("ids", ids)
	s.Start(s.Program("sh", "-ec", `while read -r id; do irin run --id "$id" -- cat; done <ids`)).Exits(0)
	runs := s.runs()
	require.Len(t, runs, 2)
	for _, run := range runs {
		row := testkit.One[client.Row](t, run.Account.Report)
		assert.Equal(t, run.ID, row.ID)
		assert.Empty(t, row.WorkerProvenance.OpaqueHandle)
	}
}

// Whatever a hand makes of the files through which it speaks, its run ends and irin exits.
func TestASpoiledDoorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		exit   int
	}{
		"removed":              {`rm -r "$IRIN_HAND"; ! irin hand say hello`, 0},
		"flooded":              {`yes >"$IRIN_HAND/knock" & sleep 0.2`, 0},
		"a call of no JSON":    {`cd "$IRIN_HAND"; mkdir c; echo '{' >c/call; echo c >knock; irin hand say; grep malformed c/answer`, 0},
		"a call that is FIFO":  {`cd "$IRIN_HAND"; mkdir c; mkfifo c/call; echo c >knock; irin hand say`, 0},
		"a report that is one": {`mkfifo "$IRIN_REPORT_FILE"`, 7},
		"a report of a folder": {`mkdir "$IRIN_REPORT_FILE"`, 7},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job")
			s.run(c.script).Exits(c.exit)
			assert.NotNil(t, s.row(id).Run.EndCause)
		})
	}
}
