package work

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// forever is the end of a hand that irin has to stop.
const forever = "; echo started; sleep 600 & wait"

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are processors.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testkit.SlowSuite(m)
}

func TestAllAgainEverywhere(t *testing.T) {
	t.Parallel()
	// These take long, and neither the level nor the user plays a part in them.
	testkit.AgainEverywhere(t, "-test.skip=NeverReachesTheStore|LongPreparation|HeldToTheCeiling|Pause|CrowdsItOut|BadFlags|LargeInputs|NoRoom|MomentAgo|SSHAgent|"+
		"HoweverTheRunEnds//silence|HoweverTheRunEnds//ceiling")
}

// A site is an operator's store, and a worker whose working folder has the file notes.txt. When its test
// ends, the worker's TMPDIR must be empty and the chain must verify.
type site struct {
	*testkit.Shell
	t      *testing.T
	worker *testkit.Shell
	flags  []string // what the worker needs for every run
}

// newSite also marks the test as parallel.
func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	testkit.NeedSandbox(t)
	s := &site{Shell: testkit.NewStore(t), t: t}
	tmp := t.TempDir()
	s.Env = append(s.Env, "LC_ALL=C")
	s.worker = s.With("TMPDIR="+tmp, "WATCH_WORKER_ENABLED=1")
	s.write("notes.txt", "one\n")
	t.Cleanup(func() {
		left, _ := filepath.Glob(filepath.Join(tmp, "*"))
		assert.Empty(t, left)
		s.OK("chain", "verify")
	})
	return s
}

// localAndRemote runs a test with a worker on the store, and with one that has only a server and a worker's token.
func localAndRemote(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, newSite(t)) })
	t.Run("remote", func(t *testing.T) {
		s := newSite(t)
		s.through(s.Serve().URL)
		test(t, s)
	})
}

// through leaves the worker only a server and a worker's token.
func (s *site) through(server string) {
	s.worker = s.worker.With("IRIN_SERVER="+server, "IRIN_TOKEN="+s.Token("worker"), "IRIN_DIR="+s.t.TempDir())
	s.flags = []string{"--key", s.Path("keys", "signer.pub"), "--worker-key", s.Path("keys", "worker.pem")}
}

// in returns the site for a subtest, which it marks as parallel.
func (s *site) in(t *testing.T) *site {
	t.Parallel()
	sub := &site{Shell: s.With(), t: t, worker: s.worker.With(), flags: s.flags}
	sub.T, sub.worker.T = t, t
	return sub
}

// write makes a file, relative to the working folder, and returns its path.
func (s *site) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Work, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// submit stages a directive, and returns its ID. Its subject is no path, unless the flags give another.
func (s *site) submit(job string, flags ...string) string {
	s.t.Helper()
	args := append([]string{"submit", "--json", "--job", job, "--subject", "the notes"}, flags...)
	return testkit.One[client.Row](s.t, s.OK(args...)).ID.String()
}

// start starts `irin run` or `irin pool` on a line of shell.
func (s *site) start(verb, script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.command(verb, slices.Concat(flags, []string{"--", "sh", "-c", script})...)
}

func (s *site) command(verb string, args ...string) *testkit.Process {
	s.t.Helper()
	return s.Start(s.worker.Command(slices.Concat([]string{verb}, s.flags, args)...))
}

func (s *site) run(script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.start("run", script, flags...)
}

// deliver requires a hand to deliver a directive, and returns the report.
func (s *site) deliver(id, script string, flags ...string) string {
	s.t.Helper()
	s.run(script, append(flags, "--id", id, "--wait", "1m")...).Exits(0)
	return s.OK("outbox", "result", id)
}

func (s *site) row(id string) client.Row {
	s.t.Helper()
	return testkit.One[client.Row](s.t, s.OK("outbox", "show", id, "--json"))
}

// ended requires a directive's last run to have ended for a cause, and returns that run.
func (s *site) ended(id string, cause record.Cause) *client.Run {
	s.t.Helper()
	run := s.row(id).Run
	require.NotNil(s.t, run)
	require.Equal(s.t, &cause, run.EndCause, run.Reason)
	return run
}

// untouched asserts that a directive still has all of its attempts.
func (s *site) untouched(id string) {
	s.t.Helper()
	row := s.row(id)
	assert.Equal(s.t, []any{client.Staged, int64(0)}, []any{row.Status, row.Attempts})
}

func (s *site) awaitStart(id string) {
	s.t.Helper()
	testkit.Await(s.t, "the hand to start", func() bool { return strings.Contains(s.Run("runs", "log", id).Stdout, "started") })
}

// patched applies a directive's patch to a copy of a folder, as the manual says to, and returns the copy's files.
func (s *site) patched(id, dir string) map[string]string {
	s.t.Helper()
	testkit.Need(s.t, "git")
	to := filepath.Join(s.t.TempDir(), "copy")
	const script = `cp -a "$1" "$2" && cd "$2" && irin runs artifact "$0" changes.patch | git apply`
	s.Start(s.Program("sh", "-c", script, id, dir, to)).Exits(0)
	return files(s.t, to)
}

// files returns the content of each file under a folder.
func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(os.DirFS(dir), path)
		found[path] = string(content)
		return err
	}))
	return found
}
