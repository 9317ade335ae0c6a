package succession_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

const plan = "Keep the disks below 80%.\n"

// smallSite has a file that is carried, one that is not, and a torn write.
func smallSite(t *testing.T) site {
	s := stillSite(t)
	s.OK("doc", "put", "plan", s.write("plan", "An old plan.\n"))
	require.NoError(t, os.WriteFile(s.Path(chain.ChainFile), []byte(s.chain()+`{"at":`), 0o600))
	s.OK("doc", "put", "plan", s.write("plan", plan))
	return s
}

func TestAFaultAtAnyStepLeavesOneWorkingLog(t *testing.T) {
	s := smallSite(t)
	sound := s.clone(t)
	result, calls := sound.Intercept(sound.Command("chain", "succeed"), testkit.NoFault)
	require.Zero(t, result.Status, result.Stderr)
	requireFlushedInOrder(sound, calls)
	old, next := s.chain(), sound.chain()

	for at, call := range calls {
		// All the calls that write one temporary file leave the same behind, so one stands for them.
		if call.Op == testkit.Print || call.Op != testkit.Write && strings.HasPrefix(filepath.Base(call.Path), ".tmp-") {
			continue
		}
		faults := map[string]testkit.Fault{"kill": testkit.FailAt(at, testkit.ErrKill), "ENOSPC": testkit.FullFrom(at)}
		switch {
		case call.Op == testkit.Flush: // A kill here leaves what one at the next call does.
			faults = map[string]testkit.Fault{"EIO": testkit.FailAt(at, syscall.EIO)}
		case call.Op == testkit.Remove: // A full disk lets that through.
			delete(faults, "ENOSPC")
		case strings.HasPrefix(filepath.Base(call.Path), ".tmp-"): // A kill at its rename leaves as much.
			delete(faults, "kill")
		}
		for kind, inject := range faults {
			t.Run(fmt.Sprint(kind, " at ", at, " ", call.Op, " ", filepath.Base(call.Path)), func(t *testing.T) {
				t.Parallel()
				s := s.clone(t)
				result, _ := s.Intercept(s.Command("chain", "succeed"), inject)
				require.Contains(t, []int{0, 1, -1}, result.Status, result.Stderr)
				// Either of these must mend the store by itself.
				if at%2 == 0 {
					require.Equal(t, plan, s.OK("doc", "show", "plan"))
				}
				s.OK("chain", "verify")
				require.NoDirExists(t, s.Path(".next"))
				archived, _ := filepath.Glob(s.Path("archive", "*"))
				if s.chain() == old {
					require.NotZero(t, result.Status)
					require.Empty(t, archived)
					return
				}
				require.Equal(t, next, s.chain())
				require.Len(t, archived, 1)
				s.at(archived[0]).OK("chain", "verify", "--checkpoint", filepath.Join(archived[0], "final.checkpoint"))
				require.DirExists(t, filepath.Join(archived[0], chain.TornDir))
			})
		}
	}
}

// requireFlushedInOrder plays the calls against a disk that keeps only what was flushed.
func requireFlushedInOrder(s site, calls []testkit.Call) {
	unflushed := map[string]bool{}
	for at, call := range calls {
		name := filepath.Base(call.Path)
		if strings.HasPrefix(name, "index.") || call.Path == s.Path(chain.HeadFile) && call.Op == testkit.Write || call.Path == s.Path(".next") && call.Op == testkit.Rename {
			continue // derived, or the probe for a mount
		}
		if call.Path == s.Path(chain.ChainFile) && call.Op != testkit.Flush || call.Op == testkit.Print || call.Op == testkit.Remove && name == "commit" {
			assert.Empty(s.T, unflushed, "call %d, %v, comes before a flush", at, call)
		}
		switch call.Op {
		case testkit.Flush:
			delete(unflushed, call.Path)
		case testkit.Write:
			unflushed[call.Path] = true
		case testkit.Rename, testkit.Mkdir:
			assert.NotContains(s.T, unflushed, call.From, "call %d renames what is not flushed", at)
			unflushed[filepath.Dir(call.Path)] = true
		default:
		}
	}
}

// killedAt returns a copy of the store whose succession was killed just before it renamed something to a name.
func (s site) killedAt(t *testing.T, name string) site {
	c := s.clone(t)
	result, _ := c.Intercept(c.Command("chain", "succeed"), func(_ int, call testkit.Call) error {
		if call.Op == testkit.Rename && strings.HasSuffix(call.Path, name) {
			return testkit.ErrKill
		}
		return nil
	})
	require.Equal(t, -1, result.Status, result.Stderr)
	return c
}

func TestWhoeverFinishesCanBeKilledToo(t *testing.T) {
	s := smallSite(t).killedAt(t, "/evidence")
	for at := 0; ; at++ {
		// Each try starts from what the last has left, and is killed one call later.
		if result, _ := s.Intercept(s.Command("status"), testkit.FailAt(at, testkit.ErrKill)); result.Status == 0 {
			break
		}
	}
	s.checkLinks()
	assert.Equal(t, plan, s.OK("doc", "show", "plan"))
}

func TestAClosingRecordThatIsTornClosesNothing(t *testing.T) {
	s := smallSite(t).killedAt(t, "/.next/commit")
	sound := s.clone(t)
	closed := sound.at(sound.succeed().Archive).chain()
	commit := closed[len(s.chain()):]
	require.NoError(t, os.WriteFile(s.Path(".next", "commit"), []byte(commit), 0o600))
	require.NoError(t, os.WriteFile(s.Path(chain.ChainFile), []byte(closed[:len(closed)-1]), 0o600))
	result := s.succeed()
	assert.Equal(t, "example.com/ops/2", result.Next.Origin)
	assert.FileExists(t, filepath.Join(result.Archive, chain.TornDir, chain.Sum([]byte(commit[:len(commit)-1])).String()))
	s.checkLinks()
}

func TestACopyWithAClosedLogAndNothingStagedGetsTheSameSuccessor(t *testing.T) {
	s := smallSite(t)
	copied := site{s.killedAt(t, "/evidence").With("IRIN_NOW=2027-01-09T09:00:00Z")}
	require.NoError(t, os.RemoveAll(copied.Path(".next")))
	copied.refuses(fault.NotActionable, "`irin chain succeed` starts the next log", "claim")
	copied.succeed()
	s.succeed()
	assert.Equal(t, s.chain(), copied.chain())
	copied.checkLinks()
}

func TestARotationThatWasCutShortIsFinishedFirst(t *testing.T) {
	s := stillSite(t)
	s.Intercept(s.Command("key", "rotate"), func(_ int, call testkit.Call) error {
		if call.Path == s.Path("keys", "log.pub") {
			return testkit.ErrKill
		}
		return nil
	})
	require.FileExists(t, s.Path("keys", "log.next.pem"))
	s.succeed()
	s.checkLinks()
}

// A document's file is stored before the lock is taken, and so may be in the archive by then.
func TestADocumentThatRacesIsNotLost(t *testing.T) {
	for _, op := range []testkit.Op{testkit.Rename, testkit.Flush} {
		t.Run(string(op), func(t *testing.T) {
			s := stillSite(t)
			var succeeded testkit.Result
			result, _ := s.Intercept(s.Command("doc", "put", "plan", s.write("plan", plan)), func(_ int, call testkit.Call) error {
				stored := []string{s.Path("evidence"), s.Path("evidence", chain.Sum([]byte(plan)).String())}
				if call.Op == op && slices.Contains(stored, call.Path) && succeeded.Stdout == "" {
					succeeded = s.Run("chain", "succeed")
				}
				return nil
			})
			require.NotEmpty(t, succeeded.Stdout, succeeded.Stderr)
			require.Zero(t, result.Status, result.Stderr)
			assert.Equal(t, plan, s.OK("doc", "show", "plan"))
			s.checkLinks()
		})
	}
}
