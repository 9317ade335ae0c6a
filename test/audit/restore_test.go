package audit_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/recovery"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

const binaryReport = "\xff a report"

func (s site) recover(flags ...string) recovery.Result {
	s.T.Helper()
	return testkit.One[recovery.Result](s.T, s.OK(append([]string{"chain", "recover", "--json"}, flags...)...))
}

func (s site) records() int { return strings.Count(s.read(s.chainFile()), "\n") }

// deliverFile acks a new directive with a report that is kept as evidence, and returns the file's path.
func (s site) deliverFile() string {
	s.claim(s.submit("file")).OK("outbox", "ack", "--report-file", s.save("report", binaryReport))
	return s.Path("evidence", chain.Sum([]byte(binaryReport)).String())
}

func TestAcceptingALossOnARestoredBackup(t *testing.T) {
	t.Parallel()
	s := newSite(t, "restore")
	s.Token("operator", "--name", "leaked")
	hand := s.claim(s.submit("open"))
	older := s.OK("chain", "checkpoint")
	backup := s.clone(t)
	s.OK("token", "revoke", "leaked")
	for i := range 4 {
		s.submit(fmt.Sprint("lost", i))
	}
	backup.save("newer", s.OK("chain", "checkpoint"))
	require.NotContains(t, backup.auditCopy("--checkpoint", "newer").Stderr, "records a loss")

	named := fmt.Sprintf("line %d records a loss", backup.records()+1)
	result := backup.recover("--accept-loss")
	require.Equal(t, recovery.Lost, result.Outcome)
	require.Equal(t, 1, result.EndedRuns)
	require.True(t, testkit.One[client.Token](t, backup.OK("token", "list", "--json")).Revoked)
	backup.fails(hand.With("IRIN_DIR="+backup.Dir).Run("outbox", "ack"), 5, "invalid_handle")
	require.Contains(t, backup.OK("chain", "verify", "--checkpoint", backup.save("older", older)), "the loss of an unknown number of records")

	for _, code := range []fault.Code{fault.ChainShorter, fault.ChainRewritten} {
		got := backup.auditCopy("--checkpoint", "newer", "--json")
		require.Equal(t, 6, got.Status)
		report := testkit.One[verify.Report](t, got.Stdout)
		require.Equal(t, code, report.Error)
		require.Contains(t, report.Message, named)
		for i := range 4 {
			backup.submit(fmt.Sprint(code, i))
		}
	}
}

func TestALossAfterACheckpointDoesNotAccountForIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "restore")
	twin := s.clone(t)
	s.submit("one")
	twin.submit("another")
	twin.recover("--accept-loss")
	got := twin.auditCopy("--checkpoint", twin.save("kept", s.OK("chain", "checkpoint")))
	twin.fails(got, 6, "chain_rewritten")
	require.NotContains(t, got.Stderr, "records a loss")
}

func TestRecoveringFromALongerCopy(t *testing.T) {
	t.Parallel()
	s := newSite(t, "restore")
	hand := s.claim(s.submit("remember"))
	hand.OK("hand", "remember", "recall", "to be rejected")
	old := s.clone(t)
	s.OK("librarian", "reject", fmt.Sprint(testkit.One[client.Memory](t, s.OK("librarian", "list", "--json")).Request))
	hand.OK("hand", "remember", "recall", "to be kept")
	s.deliverFile()
	whole, further := s.read(s.chainFile()), int64(s.records()-old.records())

	t.Run("with its files", func(t *testing.T) {
		b := old.clone(t)
		want := recovery.Result{Outcome: recovery.Mended, Records: int64(s.records()), Taken: further, FilesTaken: 2}
		require.Equal(t, want, b.recover("--from", s.chainFile()))
		require.Equal(t, whole, b.read(b.chainFile()))
		texts, err := os.ReadDir(b.Path("memory"))
		require.NoError(t, err)
		require.Len(t, texts, 1)
		require.Contains(t, b.read(b.Path("memory", texts[0].Name())), "to be kept")
		b.submit("afterwards")
		b.OK("chain", "verify")
	})
	t.Run("and a loss", func(t *testing.T) {
		b := old.clone(t)
		require.Equal(t, recovery.Lost, b.recover("--from", s.chainFile(), "--accept-loss").Outcome)
		require.True(t, strings.HasPrefix(b.read(b.chainFile()), whole))
	})
	t.Run("without its files", func(t *testing.T) {
		b := old.clone(t)
		require.Contains(t, b.OK("chain", "recover", "--from", b.save("bare", whole)), "1 evidence file")
		b.fails(b.Run("chain", "recover"), 6, "bad_evidence")
		require.Equal(t, recovery.Mended, b.recover("--from", s.chainFile()).Outcome)
		b.OK("chain", "verify")
	})
	t.Run("damaged near its end", func(t *testing.T) {
		b := old.clone(t)
		result := b.recover("--from", b.save("cut", whole[:len(whole)-10]))
		require.Equal(t, further-1, result.Taken)
		require.Contains(t, result.CopyFault, "cut off")
	})
	t.Run("of another history", func(t *testing.T) {
		b := old.clone(t)
		b.submit("since the restore")
		saying := fmt.Sprintf("another history: it is sound, but its line %d ", old.records()+1)
		for _, records := range []int{b.records(), old.records()} { // sound, and then cut short
			b.cutTo(records)
			before := b.read(b.chainFile())
			b.fails(b.Run("chain", "recover", "--from", s.chainFile()), 6, saying)
			b.fails(b.Run("chain", "recover", "--from", s.chainFile(), "--accept-loss"), 6, saying)
			require.Equal(t, before, b.read(b.chainFile()))
		}
	})
	t.Run("of another log, or none", func(t *testing.T) {
		b := old.clone(t)
		b.fails(b.Run("chain", "recover", "--from", newSite(t, "another").chainFile()), 6, "not a sound copy")
		b.fails(b.Run("chain", "recover", "--from", "absent"), 1, "absent")
	})
}

func TestAnUnreadableEvidenceFileIsNotABadChain(t *testing.T) {
	t.Parallel()
	// Root can read a file of any mode, but not these.
	for name, spoil := range map[string]func(string) error{
		"it cannot be opened": func(path string) error { return os.Symlink(path, path) },
		"it cannot be read":   func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		s := newSite(t, name)
		path := s.deliverFile()
		require.NoError(t, os.Remove(path))
		require.NoError(t, spoil(path))
		before := s.read(s.chainFile())
		for _, line := range []string{"chain verify", "chain verify --json", "report", "chain recover", "chain recover --accept-loss"} {
			got := s.Run(strings.Fields(line)...)
			s.fails(got, 1, "an evidence file cannot be read")
			require.Contains(t, got.Stderr, path)
			require.NotContains(t, got.Stderr, "recover")
		}
		require.Equal(t, before, s.read(s.chainFile()))
	}
}

func TestKeysFromBeforeARotationAreNotABadChain(t *testing.T) {
	t.Parallel()
	s := auditedSite(t)
	old := s.clone(t)
	s.OK("key", "rotate")
	id := s.submit("later")
	whole := s.read(s.chainFile())
	old.fails(old.Run("chain", "recover", "--from", s.chainFile()), 2, "from before a rotation")

	for _, part := range []string{"keys/log.pem", "keys"} {
		stale := s.clone(t)
		require.NoError(t, os.RemoveAll(stale.Path(part)))
		require.NoError(t, exec.Command("cp", "-pR", old.Path(part), stale.Path(part)).Run())
		for _, line := range []string{"claim", "key rotate", "chain checkpoint", "chain prove " + id, "chain recover --accept-loss"} {
			got := stale.Run(strings.Fields(line)...)
			stale.fails(got, 2, "from before a rotation")
			require.NotContains(t, got.Stderr, "recover")
		}
		stale.OK("chain", "verify")
		stale.OK("report")
		require.Equal(t, whole, stale.read(stale.chainFile()))
	}

	// The other way round, it is the chain that is old.
	for _, name := range []string{chain.ChainFile, chain.HeadFile} {
		s.write(s.Path(name), old.read(old.Path(name)))
	}
	s.fails(s.Run("claim"), 6, "from before the rotation to that key")
	s.recover("--accept-loss")
	require.Contains(t, s.OK("chain", "verify"), "the loss of an unknown number of records")
}
