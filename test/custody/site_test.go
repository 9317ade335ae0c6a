// Package custody_test runs irin with its keys in OpenSSH's agent, and with agents that fail.
package custody_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }

var roles = []string{"log", "signer", "worker"}

// A site is a store whose three keys are in an agent.
type site struct {
	*testkit.Shell
	agent *testkit.SSHAgent
}

func newSite(t *testing.T) site { return siteOf(t, testkit.StartSSHAgent(t, roles...)) }

func siteOf(t *testing.T, agent *testkit.SSHAgent) site {
	s := site{testkit.NewShell(t).With(agent.Env()), agent}
	s.OK("init", "--tenant", "acme", "--log-key", agent.Public("log"), "--sign-key", agent.Public("signer"), "--worker-key", agent.Public("worker"))
	t.Cleanup(func() { s.With("SSH_AUTH_SOCK=").OK("chain", "verify") })
	return s
}

func submission(name string) []string {
	return []string{"submit", "--json", "--job", "Check", "--subject", "host-3", "--in-response-to", name}
}

func submit(sh *testkit.Shell, name string) string {
	sh.T.Helper()
	return testkit.One[client.Row](sh.T, sh.OK(submission(name)...)).ID.String()
}

func row(sh *testkit.Shell) client.Row {
	sh.T.Helper()
	return testkit.One[client.Row](sh.T, sh.OK("outbox", "list", "--json"))
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func (s site) save(name, content string) string {
	require.NoError(s.T, os.WriteFile(filepath.Join(s.Work, name), []byte(content), 0o600))
	return name
}

// privateKeys returns the names of the files under dir that have one.
func privateKeys(t testing.TB, dir string) (names []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(read(t, path), "PRIVATE KEY") {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func unavailable(t testing.TB, got testkit.Result, cause string) {
	t.Helper()
	assert.Equal(t, 1, got.Status, got.Stderr)
	assert.Contains(t, got.Stderr, "irin: unavailable: ")
	assert.Contains(t, got.Stderr, cause)
}
