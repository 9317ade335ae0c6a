// Package inbox_test holds the inbox to its promises, at every door.
package inbox_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

// A site is a store, and an operator's shell.
type site struct{ *testkit.Shell }

// newSite returns a test store whose clock stands still. Its chain must pass an audit when the test ends.
func newSite(t *testing.T) site {
	t.Helper()
	s := site{testkit.NewShell(t)}.at("09:00")
	s.OK("init", "--test", "--tenant", "acme")
	t.Cleanup(func() { s.OK("chain", "verify") })
	return s
}

func (s site) at(clock string) site { return site{s.With("IRIN_NOW=2027-01-02T" + clock + ":00Z")} }

func (s site) submit(flags ...string) string {
	args := []string{"submit", "--json", "--job", "Check the disk", "--subject", "host-3", "--action", "read,report,notify,review,escalate"}
	return testkit.One[client.Row](s.T, s.OK(append(args, flags...)...)).ID.String()
}

// claim returns the shell of a directive's hand.
func (s site) claim(id string, flags ...string) site {
	row := testkit.One[client.Row](s.T, s.OK(append([]string{"claim", id, "--json"}, flags...)...))
	return site{s.With("IRIN_ID="+id, "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)}
}

func (s site) items(flags ...string) []client.InboxItem {
	return testkit.Lines[client.InboxItem](s.T, s.OK(append([]string{"inbox", "--json"}, flags...)...))
}

func (s site) kinds(flags ...string) (kinds []string) {
	for _, item := range s.items(flags...) {
		kinds = append(kinds, string(item.Kind))
	}
	return kinds
}

func (s site) silent(flags ...string) {
	s.T.Helper()
	require.Equal(s.T, testkit.Result{}, s.Run(append([]string{"inbox"}, flags...)...))
}

// paste runs a suggested command as a person would.
func (s site) paste(command string) string {
	s.T.Helper()
	result := s.Finish(s.Program("sh", "-c", command))
	require.Zero(s.T, result.Status, "%s: %s", command, result.Stderr)
	return result.Stdout
}

func (s site) write(name, content string) {
	require.NoError(s.T, os.WriteFile(filepath.Join(s.Work, name), []byte(content), 0o600))
}

func number(item client.InboxItem) string { return strconv.FormatInt(item.ID, 10) }

// thaw returns a copy of a store that the release wrote.
func thaw(t *testing.T, folder string) site {
	t.Helper()
	s := site{testkit.NewShell(t)}.at("10:00")
	require.NoError(t, os.CopyFS(s.Dir, os.DirFS(filepath.Join(testkit.Root(), "testdata", folder, "store"))))
	require.NoError(t, os.Chmod(s.Path("keys", "log.pem"), 0o600))
	return s
}
