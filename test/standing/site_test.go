// Package standing_test runs `irin chain verify --state` as an auditor would.
package standing_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/standing"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

// A site is a store, with its first log key in log.pub and room for a copy of its chain and an auditor's state.
type site struct{ *testkit.Shell }

func newSite(t *testing.T) site {
	t.Parallel()
	return siteOf(testkit.NewStore(t))
}

// seededSite has keys, IDs and times that are the same in every run.
func seededSite(t *testing.T, seed int) site {
	t.Parallel()
	sh := testkit.NewShell(t).With("IRIN_NOW=2027-01-02T09:00:00Z", "IRIN_SEED="+strconv.Itoa(seed))
	sh.OK("init", "--test", "--tenant", "acme")
	return siteOf(sh)
}

func siteOf(sh *testkit.Shell) site {
	s := site{sh}
	s.write("log.pub", s.read(s.Path("keys", "log.pub")))
	return s
}

func (s site) abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Work, name)
}

func (s site) read(name string) []byte {
	s.T.Helper()
	data, err := os.ReadFile(s.abs(name))
	require.NoError(s.T, err)
	return data
}

func (s site) write(name string, data []byte) {
	s.T.Helper()
	require.NoError(s.T, os.WriteFile(s.abs(name), data, 0o600))
}

func (s site) chain() []byte { return s.read(s.Path(chain.ChainFile)) }

// fork returns a copy of the store, in the same working folder.
func (s site) fork() site {
	other := s.With()
	other.Dir = filepath.Join(s.T.TempDir(), "fork")
	s.copy(s.Dir, other.Dir)
	return site{other.With("IRIN_DIR=" + other.Dir)}
}

func (s site) copy(from, to string) {
	require.Zero(s.T, s.Finish(s.Program("cp", "-a", from, to)).Status)
}

func (s site) submit(job string) { s.OK("submit", "--job", job, "--subject", "host") }

// grow adds many directives in one commit.
func (s site) grow(n int) {
	f := testkit.NewForge(s.T, s.Dir)
	prefix := strconv.Itoa(len(s.chain())) + "-"
	var bodies []record.Body
	for i := range n {
		bodies = append(bodies, f.Directive(prefix+strconv.Itoa(i)))
	}
	f.Seal(bodies...)
}

// show puts a chain where the auditor of a file reads it, in one step, since a follower may be reading.
func (s site) show(data []byte) {
	s.write("next.jsonl", data)
	require.NoError(s.T, os.Rename(s.abs("next.jsonl"), s.abs("shown.jsonl")))
}

var (
	ofFile  = []string{"chain", "verify", "shown.jsonl", "--key", "log.pub", "--state", "state", "--json"}
	ofStore = []string{"chain", "verify", "--key", "log.pub", "--state", "state", "--json"}
)

func with(args []string, more ...string) []string { return slices.Concat(args, more) }

func (s site) passes(args ...string) standing.Result {
	s.T.Helper()
	return testkit.One[standing.Result](s.T, s.OK(args...))
}

func (s site) fails(status int, code string, args ...string) string {
	s.T.Helper()
	got := s.Run(args...)
	require.Equal(s.T, status, got.Status, got.Stdout+got.Stderr)
	require.Contains(s.T, got.Stderr, code)
	require.NotContains(s.T, got.Stdout, "—", "nothing is cosigned")
	return got.Stderr
}

func lines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }
