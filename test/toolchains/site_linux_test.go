package toolchains

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

// A site is a store, a project and a home folder, at one level of the sandbox.
type site struct {
	*testkit.Shell
	t        *testing.T
	home     string
	landlock bool
}

func bothLevels(t *testing.T, programs string, test func(*site)) {
	t.Helper()
	testkit.NeedSandbox(t)
	for program := range strings.FieldsSeq(programs) {
		testkit.Need(t, program)
	}
	for _, level := range slices.Compact([]string{testkit.Level(t), "landlock"}) {
		t.Run(level, func(t *testing.T) {
			s := &site{Shell: testkit.NewStore(t), t: t, home: t.TempDir(), landlock: level == "landlock"}
			s.Env = append(s.Env, "HOME="+s.home, "LC_ALL=C.UTF-8")
			test(s)
		})
	}
}

// write makes files, given as name and content in turn. A relative name is in the project.
func (s *site) write(files ...string) {
	s.t.Helper()
	for file := range slices.Chunk(files, 2) {
		path := file[0]
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Work, path)
		}
		require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(s.t, os.WriteFile(path, []byte(file[1]), 0o644))
	}
}

const identity = `export GIT_AUTHOR_NAME=n GIT_AUTHOR_EMAIL=e GIT_COMMITTER_NAME=n GIT_COMMITTER_EMAIL=e; `

// outside runs a script as the user would.
func (s *site) outside(script string) string {
	s.t.Helper()
	result := s.Finish(s.Program("sh", "-ec", identity+script))
	require.Zero(s.t, result.Status, "%s%s", result.Stdout, result.Stderr)
	return result.Stdout
}

// hand runs a script as a hand, and returns how irin ended and all that the script printed.
func (s *site) hand(script string, flags ...string) (_ testkit.Result, log string) {
	s.t.Helper()
	id := testkit.One[client.Row](s.t, s.OK("submit", "--json", "--job", "Test it.", "--subject", ".", "--max-attempts", "1")).ID.String()
	var refusals []testkit.Refusal
	if s.landlock {
		refusals = testkit.NoUserNamespaces()
	}
	result := s.FinishRefusing(s.Command(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})...), refusals...)
	return result, s.Run("runs", "log", id).Stdout
}

// works requires a script to succeed in a workspace, and returns what it printed.
func (s *site) works(script string, flags ...string) string {
	s.t.Helper()
	result, log := s.hand(script, append(flags, "--workspace")...)
	require.Zero(s.t, result.Status, "%s%s", log, result.Stderr)
	return log
}

// worksWithNamespaces is [site.works] for what the landlock level cannot do. There irin must name the cause.
func (s *site) worksWithNamespaces(script, hint string) {
	s.t.Helper()
	if !s.landlock {
		s.works(script)
		return
	}
	result, log := s.hand(script, "--workspace")
	assert.Equal(s.t, 7, result.Status, log)
	assert.Regexp(s.t, hint+".*irin doctor", result.Stderr)
}
