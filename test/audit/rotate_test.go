package audit_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/testkit"
)

// auditedSite is a store whose auditor holds its first key, a checkpoint and a receipt.
func auditedSite(t *testing.T) site {
	s := newSite(t, "rotate")
	s.save("receipt.json", s.OK("chain", "prove", s.submit("disk")))
	s.checkpoint("kept")
	return s
}

// requireWorking has the store write, and holds it to what its auditor got before.
func (s site) requireWorking() {
	s.T.Helper()
	id := s.submit("afterwards")
	s.OK("chain", "verify")
	s.passes(s.auditCopy("--checkpoint", "kept"))
	s.passes(s.Pipe(s.OK("chain", "prove", id), "verify", "receipt.json", "-", "--key", "log.pub"))
	require.Equal(s.T, s.read(s.Path("keys", "log.pub")), s.OK("key", "show", "log", "--pem"))
}

func TestStockToolsOpenACheckpointUnderEachKey(t *testing.T) {
	t.Parallel()
	s := auditedSite(t)
	for range 2 {
		verifier, err := note.NewVerifier(strings.TrimSpace(s.OK("key", "show", "log", "--vkey")))
		require.NoError(t, err)
		_, err = note.Open([]byte(s.OK("chain", "checkpoint")), note.VerifierList(verifier))
		require.NoError(t, err)
		s.OK("key", "rotate")
	}
}

func TestAFaultAtEachFileCallOfARotation(t *testing.T) {
	t.Parallel()
	start := auditedSite(t)
	rehearsal := start.clone(t)
	done, calls := rehearsal.Intercept(rehearsal.Command("key", "rotate"), testkit.NoFault)
	rehearsal.passes(done)
	require.Greater(t, len(calls), 20)
	for n, call := range calls {
		for name, fault := range map[string]testkit.Fault{
			"kill": testkit.FailAt(n, testkit.ErrKill), "error": testkit.FailAt(n, syscall.EIO), "full": testkit.FullFrom(n),
		} {
			t.Run(fmt.Sprint(name, " at ", n, " ", call.Op), func(t *testing.T) {
				t.Parallel()
				s := start.clone(t)
				got, _ := s.Intercept(s.Command("key", "rotate"), fault)
				if got.Status == 0 {
					require.Contains(t, s.OK("key", "list"), "retired")
				}
				// An operator either tries again or carries on.
				if name == "error" {
					s.OK("key", "rotate")
				}
				s.requireWorking()
			})
		}
	}
}

func TestARotationThatCannotBeFinishedIsNotBuiltOn(t *testing.T) {
	t.Parallel()
	s := auditedSite(t)
	s.write(s.Path("keys", "retired"), "a file where the folder belongs")
	s.OK("key", "rotate")
	s.fails(s.Run("key", "rotate"), 1, "the last rotation could not be finished")
	require.NoError(t, os.Remove(s.Path("keys", "retired")))
	s.requireWorking()
}

func TestRotationsBesideWritersAndEachOther(t *testing.T) {
	t.Parallel()
	s := auditedSite(t)
	var lines []string
	for i := range 6 {
		s.OK("key", "generate", fmt.Sprint("next", i))
		lines = append(lines, fmt.Sprintf("key rotate --to next%d.pem", i), fmt.Sprint("submit --job j --subject s --in-response-to ", i))
	}
	results := make([]result, len(lines))
	var wg sync.WaitGroup
	for i, line := range lines {
		wg.Go(func() { results[i] = s.Run(strings.Fields(line)...) })
	}
	wg.Wait()
	for _, got := range results {
		s.passes(got)
	}
	s.requireWorking()
	require.Equal(t, 6, strings.Count(s.OK("key", "list"), "retired"))
}

func TestALossAcrossRotations(t *testing.T) {
	t.Parallel()
	start := auditedSite(t)
	for _, name := range []string{"second", "third"} {
		start.OK("key", "rotate")
		start.submit(name)
	}
	// Each rotation is two records: the old key names the new one, which then seals one.
	for kept := 5; kept < 11; kept++ {
		t.Run(fmt.Sprint(kept, " records kept"), func(t *testing.T) {
			t.Parallel()
			s := start.clone(t)
			s.cutTo(kept)
			s.fails(s.Run("claim"), 6, "bad_chain")
			s.OK("chain", "recover", "--accept-loss")
			s.requireWorking()
			require.Equal(t, s.read(start.Path("keys", "log.pub")), s.read(s.Path("keys", "log.pub")), "the newest key stays in force")
			require.Contains(t, s.OK("chain", "verify"), fmt.Sprintf("the loss of %d acknowledged", 11-kept))
			require.Contains(t, s.OK("report"), "records the loss of")
		})
	}
}

func TestABackupTakenBesideAWriterRestores(t *testing.T) {
	t.Parallel()
	s := auditedSite(t)
	backup := s.clone(t)
	s.submit("whole")
	s.submit("torn")
	text := s.read(s.chainFile())
	backup.write(backup.chainFile(), text[:len(text)-100])
	require.NoError(t, os.RemoveAll(backup.Path("index.db")))
	require.NoError(t, os.RemoveAll(backup.Path("lock")))

	backup.fails(backup.Run("chain", "verify"), 6, "unsealed tail")
	backup.requireWorking()
	backup.fails(backup.auditCopy("--checkpoint", s.checkpoint("newest")), 6, "chain_rewritten")
}
