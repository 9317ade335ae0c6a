package durability

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

const exitNothing = 4

// drain has processes claim side by side until nothing is left, and returns what they were given.
func (s site) drain(workers int) []client.Row {
	printed := make([]string, workers)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for {
				result := s.Run("claim", "--json", "--limit", strconv.Itoa(1+w%4))
				if printed[w] += result.Stdout; result.Status != 0 {
					assert.Equal(s.T, exitNothing, result.Status, result.Stderr)
					return
				}
			}
		})
	}
	wg.Wait()
	return testkit.Lines[client.Row](s.T, strings.Join(printed, ""))
}

func requireEachOnce(t *testing.T, n int, claims []client.Row) {
	ids := map[string]bool{}
	for _, row := range claims {
		ids[row.ID.String()] = true
	}
	require.Equal(t, []int{n, n}, []int{len(claims), len(ids)}, "claims, and directives claimed")
}

// meanwhile repeats f beside the test until stop is called.
func meanwhile(f func()) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for f(); !stopped.Load(); {
			f()
		}
	})
	return func() { stopped.Store(true); wg.Wait() }
}

func TestSixteenProcessesClaimEachDirectiveOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.submit("job", 2000)
	requireEachOnce(t, 2000, s.drain(16))
	require.EqualValues(t, 4+2*2000, s.verify().Records)
}

func TestAnAuditBesideWritersRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.submit("job", 200)
	defer meanwhile(func() {
		result := s.Run("chain", "verify")
		assert.Zero(t, result.Status, result.Stderr)
	})()
	requireEachOnce(t, 200, s.drain(2))
}

func TestAnAuditWaitsForACommitThatIsNotYetFlushed(t *testing.T) {
	t.Parallel()
	s := usedSite(t)
	before := s.verify()
	var stdout strings.Builder
	auditor := s.Command("chain", "verify", "--json")
	auditor.Stdout = &stdout
	result, _ := s.Intercept(s.Command("claim"), func(_ int, call testkit.Call) error {
		if call != (testkit.Call{Op: testkit.Flush, Path: s.Path(chain.ChainFile)}) {
			return nil
		}
		if err := auditor.Start(); err != nil {
			return err
		}
		waiting := regexp.MustCompile(fmt.Sprintf(`-> FLOCK .* %d `, auditor.Process.Pid))
		assert.Eventually(t, func() bool {
			locks, _ := os.ReadFile("/proc/locks")
			return waiting.Match(locks)
		}, 20*time.Second, time.Millisecond)
		return syscall.EIO
	})
	require.Equal(t, 1, result.Status)
	require.NoError(t, auditor.Wait())
	require.Equal(t, before, testkit.One[verify.Report](t, stdout.String()))
}

func TestDeletingTheLockFileAdmitsNoSecondWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.submit("job", 200)
	stop := meanwhile(func() {
		_ = os.Remove(s.Path(chain.LockFile))
		time.Sleep(200 * time.Microsecond) // paces the loop
	})
	claims := s.drain(8)
	stop()
	requireEachOnce(t, 200, claims)
	s.verify()
}

// The delay before each kill adapts to the machine, so that about half of the commands finish.
func TestAKillAtARandomMomentLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	chance, patience, kills := rand.New(rand.NewPCG(3, 4)), 10*time.Millisecond, 0
	try := func(args ...string) []client.Row {
		var stdout, stderr strings.Builder
		cmd := s.Command(args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		require.NoError(t, cmd.Start())
		timer := time.AfterFunc(time.Duration(chance.Float64()*float64(patience)), func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		timer.Stop()
		if !cmd.ProcessState.Exited() {
			kills, patience = kills+1, patience*11/10
			return nil
		}
		patience = patience * 10 / 11
		require.Contains(t, []int{0, exitNothing}, cmd.ProcessState.ExitCode(), stderr.String())
		return testkit.Lines[client.Row](t, stdout.String())
	}

	told := map[string]client.Status{}
	for round := 0; kills < 150 || round < 100; round++ {
		rows := try("submit", "--json", s.file(proposals(fmt.Sprint("job", round), 3)))
		for _, row := range try("claim", "--json") {
			require.Contains(t, []client.Status{"", client.Staged}, told[row.ID.String()], "it was claimed before")
			rows = append(append(rows, row), try(ackOf(row)...)...)
		}
		for _, row := range rows {
			told[row.ID.String()] = row.Status
		}
	}

	s.submit("last", 1)
	s.verify()
	progress := map[client.Status]int{client.Staged: 1, client.Claimed: 2, client.Acked: 3}
	for _, row := range testkit.Lines[client.Row](t, s.list()) {
		require.GreaterOrEqual(t, progress[row.Status], progress[told[row.ID.String()]], row.ID)
		delete(told, row.ID.String())
	}
	require.Empty(t, told, "these were acknowledged, and are gone")
}
