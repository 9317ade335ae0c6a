package durability

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/testkit"
)

const exitNothing = 4

// drain has processes claim side by side until nothing is left, and returns what they were given.
func (s site) drain(workers int) []api.Row {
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
	return testkit.Lines[api.Row](s.T, strings.Join(printed, ""))
}

func requireEachOnce(t *testing.T, n int, claims []api.Row) {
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
	try := func(args ...string) []api.Row {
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
		return testkit.Lines[api.Row](t, stdout.String())
	}

	told := map[string]api.Status{}
	for round := 0; kills < 150 || round < 100; round++ {
		rows := try("submit", "--json", s.file(proposals(fmt.Sprint("job", round), 3)))
		for _, row := range try("claim", "--json") {
			require.Contains(t, []api.Status{"", api.Staged}, told[row.ID.String()], "it was claimed before")
			rows = append(append(rows, row), try(ackOf(row)...)...)
		}
		for _, row := range rows {
			told[row.ID.String()] = row.Status
		}
	}

	s.submit("last", 1)
	s.verify()
	progress := map[api.Status]int{api.Staged: 1, api.Claimed: 2, api.Acked: 3}
	for _, row := range testkit.Lines[api.Row](t, s.list()) {
		require.GreaterOrEqual(t, progress[row.Status], progress[told[row.ID.String()]], row.ID)
		delete(told, row.ID.String())
	}
	require.Empty(t, told, "these were acknowledged, and are gone")
}
