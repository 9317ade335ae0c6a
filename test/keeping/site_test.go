// Package keeping_test drops and collects evidence, and backs stores up and restores them, with the real programs.
package keeping_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

const secret = "hunter2-Zq7XwVb9Kp" //nolint:gosec // It is made up.

// A site is a shell with a store.
type site struct{ *testkit.Shell }

// newSite also marks the test as parallel.
func newSite(t *testing.T) site {
	t.Helper()
	t.Parallel()
	return site{testkit.NewStore(t)}
}

func (s site) with(env ...string) site { return site{s.With(env...)} }

// at returns the site with another folder for its store.
func (s site) at(dir string) site {
	other := s.with()
	other.Dir = dir
	return other
}

// copy returns the site with a copy of its store.
func (s site) copy() site { return s.at(s.copyOf(s.Dir)) }

func (s site) copyOf(dir string) string {
	to := s.newPath()
	require.Zero(s.T, s.Finish(s.Program("cp", "-pR", dir, to)).Status)
	return to
}

func (s site) newPath() string { return filepath.Join(s.T.TempDir(), "folder") }

func hashOf(content string) string { return chain.Sum([]byte(content)).String() }

func (s site) evidence(content string) string { return s.Path("evidence", hashOf(content)) }

// open stages a directive and claims it. It returns its ID, and the site of its hand.
func (s site) open(flags ...string) (string, site) {
	s.T.Helper()
	id := testkit.One[client.Row](s.T, s.OK(append([]string{"submit", "--json", "--job", "look", "--subject", "disk"}, flags...)...)).ID.String()
	row := testkit.One[client.Row](s.T, s.OK("claim", id, "--json"))
	return id, s.with("IRIN_ID="+id, "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)
}

func (s site) pipe(stdin string, args ...string) string {
	s.T.Helper()
	result := s.Pipe(stdin, args...)
	require.Zero(s.T, result.Status, "irin %q: %s", args, result.Stderr)
	return result.Stdout
}

func (s site) attach(content string) { s.pipe(content, "hand", "attach", "--name", "out", "-") }

// deliver makes a directive that is acked with one artifact, named out.
func (s site) deliver(content string) (id string) {
	s.T.Helper()
	id, hand := s.open()
	hand.attach(content)
	hand.OK("outbox", "ack", "--report", "done")
	return id
}

func (s site) drop(content string) string {
	s.T.Helper()
	return s.OK("evidence", "drop", hashOf(content)[:8], "--reason", "it leaked")
}

// fails requires a command to end with a status, and to say something that matches a pattern.
func (s site) fails(status int, pattern string, args ...string) {
	s.T.Helper()
	result := s.Run(args...)
	assert.Equal(s.T, status, result.Status, "irin %q: %s", args, result.Stderr)
	assert.Regexp(s.T, pattern, result.Stderr)
}

func (s site) write(path, content string) string {
	s.T.Helper()
	require.NoError(s.T, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// age makes files two hours old.
func (s site) age(paths ...string) {
	for _, path := range paths {
		require.NoError(s.T, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
}

// contents returns every file under a folder, by its path there.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path) //nolint:gosec // The test made the folder.
		files[strings.TrimPrefix(path, dir+"/")] = string(data)
		return err
	}))
	return files
}

// holding returns the files under a folder that have some text.
func holding(t testing.TB, dir, text string) (paths []string) {
	t.Helper()
	for path, content := range contents(t, dir) {
		if strings.Contains(content, text) {
			paths = append(paths, path)
		}
	}
	return paths
}
