package hands

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"run", "pool --drain"} {
		t.Run(verb, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job")
			irin := s.Start(s.With(poolOn).Program("sh", "-c", `trap "" HUP INT QUIT; exec irin `+verb+` -- sh -c "$0"`,
				`kill -HUP $$; kill -INT $$; `+held))
			s.awaitStart(id)
			irin.Signal(syscall.SIGHUP).Signal(syscall.SIGINT).Signal(syscall.SIGQUIT)
			assert.Equal(t, client.Claimed, s.row(id).Status)
			s.release(id, 0)
			irin.Exits(0)
		})
	}
}

func TestAKeeperInTheBackgroundOutlastsIgnoredSignals(t *testing.T) {
	s := newSite(t)
	hand := s.claim(s.submit("job"))
	keeper := s.Start(hand.Program("sh", "-c", `trap "" HUP INT QUIT; exec irin outbox heartbeat --keep`))
	s.await("it has renewed the lease", func() bool { return len(s.records("heartbeat")) > 0 })
	keeper.Signal(syscall.SIGHUP).Signal(syscall.SIGINT).Signal(syscall.SIGQUIT)
	hand.OK("outbox", "ack")
	keeper.Exits(0)
}

func TestAFinishedReportOutlastsABusyStore(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits between tries")
	}
	t.Parallel()
	for _, made := range []bool{false, true} {
		t.Run("made="+strconv.FormatBool(made), func(t *testing.T) {
			s := newSite(t)
			id, failing := s.submit("job"), s.submit("failing")
			worker, flags := s.worker(s.Serve().Busy(made, "evidence/put", "outbox/ack", "runs/stop"))
			s.Start(worker.Command(shellHand("run", `printf 'done \377'`, append(flags, "--id", id))...)).Exits(0)
			assert.Equal(t, "done \xff", s.OK("outbox", "result", id))

			s.Start(worker.Command(shellHand("run", `echo half; exit 1`, append(flags, "--id", failing))...)).Exits(7)
			s.ended(failing, client.Staged, record.Exited)
			assert.Equal(t, "half\n", s.OK("runs", "log", failing))
		})
	}
}

func TestAReportThatComesAfterItsLiveLogWasRecordedIsKept(t *testing.T) {
	s := newSite(t, "--test")
	s.Env = append(s.Env, "KEY="+key)
	id := s.submit("job", "--max-attempts", "1")
	irin := s.run(`echo "done $KEY" >"$IRIN_REPORT_FILE"; `+printPIDs+"; "+held, "--lease", "1m", "--env", "KEY")
	pids := s.pids(s.awaitStart(id))

	// While irin is held up, the lease lapses and another's claim takes the live log for an orphan's.
	s.Freeze(irin.Cmd.Process)
	s.release(id, 0)
	s.await("the hand has finished", func() bool { return allGone(pids) })
	s.skipAhead(2 * time.Minute)
	s.deliver(s.submit("other"), "true")
	irin.Signal(syscall.SIGCONT).Exits(7)
	assert.Equal(t, "done ***\n", s.row(id).Account.Report)
}
