package hands

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const (
	// patience is how long a test waits for what should happen at once.
	patience = time.Minute
	// lateMS is how long after its deadline a hand may be found stopped on a busy machine. It is less than a
	// lease, whose end would stop the hand too. The supervisor's own tests have the exact moments.
	lateMS = 20_000
	// short is a silence or a ceiling that a test waits out, and that a stall of some seconds does not use up.
	short = 8 * time.Second

	// held is a hand that works until [site.release] gives it its exit status.
	held = `echo started; until read -r status <"$IRIN_JOB"; do sleep 0.05; done; exit "$status"`
	// untilReleased waits for [site.release] of the directive whose job is "job".
	untilReleased = "until [ -s job ]; do sleep 0.05; done"
	// forever is the end of a hand that irin has to stop.
	forever = "; exec sleep 600"

	poolOn = "WATCH_WORKER_ENABLED=1"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are processors.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testkit.OnlyLoopback(func() { testkit.SlowSuite(m) })
}

func TestAgainEverywhere(t *testing.T) {
	t.Parallel()
	// These wait or work for long, and neither the level nor the user plays a part in them.
	testkit.AgainEverywhere(t, "-test.skip=Silence|Sound|TheCeilingStops|AnExtension|LeaseLost|AgentStaysAway|BusyPool|BusyStore|"+
		"PastTheCap|LongOutput|CutReport|SealedBreach")
}

// A site is a store with a TMPDIR of its own. When its test ends, no scratch folder may be left and
// the chain must verify.
type site struct {
	*testkit.Shell
	t       *testing.T
	tmp     string
	jobs    map[string]string // by ID
	damaged bool              // on purpose, so that the audit would fail
}

// newSite also marks the test as parallel.
func newSite(t *testing.T, initFlags ...string) *site {
	t.Helper()
	t.Parallel()
	testkit.NeedSandbox(t)
	s := &site{Shell: testkit.NewStore(t, initFlags...), t: t, tmp: t.TempDir(), jobs: map[string]string{}}
	s.Env = append(s.Env, "TMPDIR="+s.tmp, "LC_ALL=C")
	t.Cleanup(func() {
		assert.Empty(t, s.scratchFolders())
		if audit := s.Run("chain", "verify"); !s.damaged {
			assert.Zero(t, audit.Status, audit.Stderr)
		}
	})
	return s
}

func (s *site) scratchFolders() []string {
	found, _ := filepath.Glob(filepath.Join(s.tmp, "*"))
	return found
}

// skipAhead moves a test store's clock to some time from now, where it then stands.
func (s *site) skipAhead(d time.Duration) {
	s.Env = append(s.Env, "IRIN_NOW="+time.Now().Add(d).UTC().Format(time.RFC3339Nano))
}

// write makes a file, relative to the working folder, and returns its path.
func (s *site) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Work, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// submit stages a directive whose job is the name, and returns its ID.
func (s *site) submit(name string, flags ...string) string {
	s.t.Helper()
	s.write(name, "")
	// Only now, since a pool may start the hand before submit has returned.
	args := []string{"submit", "--json", "--job", name, "--subject", "host-3", "--return-expectation", "a list of disks"}
	id := testkit.One[client.Row](s.t, s.OK(append(args, flags...)...)).ID.String()
	s.jobs[id] = name
	return id
}

// release lets a directive's [held] hand exit, now or as soon as it has started.
func (s *site) release(id string, status int) {
	s.t.Helper()
	s.write(s.jobs[id], fmt.Sprintln(status))
}

// claim takes a directive as a free hand, and returns that hand's shell.
func (s *site) claim(args ...string) *testkit.Shell {
	s.t.Helper()
	row := testkit.One[client.Row](s.t, s.OK(append([]string{"claim", "--json"}, args...)...))
	return s.With("IRIN_ID="+row.ID.String(), "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)
}

func (s *site) irin(args ...string) *testkit.Process {
	s.t.Helper()
	return s.Start(s.Command(args...))
}

func shellHand(verb, script string, flags []string) []string {
	return slices.Concat([]string{verb}, flags, []string{"--", "sh", "-c", script})
}

// run starts `irin run` on a line of shell.
func (s *site) run(script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.irin(shellHand("run", script, flags)...)
}

// pool starts `irin pool` on a line of shell.
func (s *site) pool(script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.Start(s.With(poolOn).Command(shellHand("pool", script, flags)...))
}

// hold starts a [held] hand on a directive, and returns once it is at work.
func (s *site) hold(id string, flags ...string) *testkit.Process {
	s.t.Helper()
	p := s.run(held, append(flags, "--id", id)...)
	s.awaitStart(id)
	return p
}

// deliver requires a hand to deliver a directive, and returns the report.
func (s *site) deliver(id, script string, flags ...string) string {
	s.t.Helper()
	s.run(script, append(flags, "--id", id)...).Exits(0)
	return s.OK("outbox", "result", id)
}

func (s *site) row(id string) client.Row {
	s.t.Helper()
	return testkit.One[client.Row](s.t, s.OK("outbox", "show", id, "--json"))
}

// ended requires a directive to have a status and its last run a cause, and returns that run.
func (s *site) ended(id string, status client.Status, cause record.Cause) *client.Run {
	s.t.Helper()
	row := s.row(id)
	require.NotNil(s.t, row.Run)
	require.Equal(s.t, &cause, row.Run.EndCause, row.Run.Reason)
	require.Equal(s.t, status, row.Status)
	return row.Run
}

func (s *site) runs() []client.RunRow {
	s.t.Helper()
	return testkit.Lines[client.RunRow](s.t, s.OK("runs", "list", "--json"))
}

// records returns the chain's records of the kinds given.
func (s *site) records(kinds ...string) (found []chain.Record) {
	s.t.Helper()
	for line := range strings.Lines(s.OK("chain", "events", "--json")) {
		r, err := chain.Parse([]byte(strings.TrimSuffix(line, "\n")))
		require.NoError(s.t, err)
		if slices.Contains(kinds, r.Kind) {
			found = append(found, r)
		}
	}
	return found
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// awaitStart returns a directive's output once its hand has printed "started".
func (s *site) awaitStart(id string) (log string) {
	s.t.Helper()
	s.await("the hand started", func() bool {
		log = s.Run("runs", "log", id).Stdout
		return strings.Contains(log, "started")
	})
	return log
}

// numbers returns the words of a text that are whole numbers, of which there must be some.
func (s *site) numbers(text string) (found []int) {
	s.t.Helper()
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	require.NotEmpty(s.t, found, text)
	return found
}

// printPIDs starts a line of shell that prints the hand's process ID, and any that follow, for [site.pids].
const printPIDs = "echo " + testkit.PIDNamespace + " $$"

// pids returns the IDs that the running processes of [printPIDs] have outside the sandbox.
func (s *site) pids(log string) []int {
	s.t.Helper()
	numbers := s.numbers(log)
	pids := numbers[1:]
	for i, pid := range pids {
		pids[i] = testkit.FindPID(numbers[0], pid)
		require.Positive(s.t, pids[i], log)
	}
	return pids
}

func allGone(pids []int) bool {
	return !slices.ContainsFunc(pids, func(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) })
}

// onTime asserts that something happened at a deadline or soon after it.
func onTime(t *testing.T, deadlineMS, atMS int64) {
	t.Helper()
	assert.GreaterOrEqual(t, atMS, deadlineMS, "it was early")
	assert.LessOrEqual(t, atMS, deadlineMS+lateMS, "it was late")
}
