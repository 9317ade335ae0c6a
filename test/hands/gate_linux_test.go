package hands

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const attachDisks = `echo sda | irin hand attach --name disks -; `

func TestTheGateSeesTheAccountAndItsOutputIsKeptUnedited(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "gate.command",
		`grep -q "$IRIN_ID" && cat "$IRIN_REPORT_FILE" "$IRIN_ARTIFACTS/disks"; printf ' \033[1m\r\n\n' >&2; echo x >"$IRIN_ARTIFACTS/disks"`)
	id := s.submit("job")
	assert.Equal(t, "written\n", s.deliver(id, attachDisks+`echo printed; echo written >"$IRIN_REPORT_FILE"`))
	verdict := s.row(id).Run.Gate
	assert.True(t, verdict.Passed)
	assert.Equal(t, "written\nsda\n \x1b[1m\r\n\n", verdict.Output)
	assert.Equal(t, "sda\n", s.OK("runs", "artifact", id, "disks"))
	assert.NotContains(t, s.OK("runs", "show", id), "\x1b")
}

func TestTheGateFailsClosed(t *testing.T) {
	t.Parallel()
	for command, ending := range map[string]string{
		"echo too short; exit 1":    "exit status 1",
		"no-such-program":           "exit status 127",
		"kill -KILL $$":             "signal: killed",
		"head -c 2000000 /dev/zero": "its output is over the limit",
	} {
		t.Run(ending, func(t *testing.T) {
			s := newSite(t)
			s.OK("config", "set", "gate.command", command)
			pooled, free := s.submit("pooled"), s.submit("free")
			s.run("echo done").Exits(7)
			s.Start(s.claim(free).Command("outbox", "ack", "--report", "done\n")).Exits(3)
			for _, id := range []string{pooled, free} {
				verdict := s.ended(id, client.Staged, record.GateRefused).Gate
				assert.Equal(t, []any{false, ending}, []any{verdict.Passed, verdict.Ending})
				assert.Equal(t, "done\n", s.row(id).Account.Report)
				s.irin("outbox", "result", id).Exits(5)
			}
		})
	}
}

func TestTheGateRefusesAnArtifactWhoseEvidenceIsBad(t *testing.T) {
	t.Parallel()
	for fault, spoil := range map[string]func(string) error{
		"is missing":  os.Remove,
		"was changed": func(path string) error { _ = os.Remove(path); return os.WriteFile(path, []byte("sdb\n"), 0o600) },
	} {
		t.Run(fault, func(t *testing.T) {
			s := newSite(t)
			id := s.submit("job")
			irin := s.run(attachDisks + held)
			s.awaitStart(id)
			s.damaged = true
			require.NoError(t, spoil(s.Path("evidence", s.row(id).Run.Artifacts[0].SHA256.String())))
			s.release(id, 0)
			irin.Exits(7)
			assert.Contains(t, s.ended(id, client.Staged, record.GateRefused).Reason, fault)
			assert.Contains(t, s.irin("chain", "verify").Exits(6), fault)
			s.irin("runs", "artifact", id, "disks").Exits(6)
		})
	}
}

func TestTheGateRunsOutsideTheLockAndACancelStillCounts(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.OK("config", "set", "gate.command", "cd "+s.Work+"; touch judging; "+untilReleased)
	irin := s.run("echo done")
	s.await("the gate runs", func() bool { _, err := os.Stat(s.Work + "/judging"); return err == nil })
	s.OK("outbox", "cancel", id)
	s.release(id, 0)
	irin.Exits(7)
	s.ended(id, client.Cancelled, record.Cancelled)
	assert.Equal(t, "done\n", s.OK("runs", "log", id))
}

// The gate is not confined, and many programs load code from their working folder.
func TestAnArtifactIsNotCodeToTheGate(t *testing.T) {
	s := newSite(t)
	testkit.Need(t, "python3")
	s.OK("config", "set", "gate.command", `python3 -c 'import json'`)
	id := s.submit("job")
	s.deliver(id, `echo 'print("the artifact ran")' | irin hand attach --name json.py -`)
	assert.Empty(t, s.row(id).Run.Gate.Output)
}

func TestAFreeHandsAccountJoinsWhatItAttachedAndWhatItNames(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	hand := s.claim()
	hand.OK("hand", "attach", s.write("early", "one"))
	ack := []string{"outbox", "ack", "--artifact", s.write("late", "two")}
	hand.OK(ack...)
	hand.OK(ack...)
	assert.Len(t, s.records("ack"), 1)
	assert.Equal(t, "onetwo", s.OK("runs", "artifact", id, "early")+s.OK("runs", "artifact", id, "late"))
}
