// Package audit_test holds the real binary to docs/audit.md.
package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/testkit"
)

type result = testkit.Result

// A site is a test store. Its working folder holds log.pub, the key that an auditor was first given.
type site struct{ *testkit.Shell }

func newSite(t testing.TB, seed string, flags ...string) site {
	t.Helper()
	s := site{testkit.NewShell(t).With("IRIN_SEED=" + seed)}.at("09:00:00")
	s.OK(append([]string{"init", "--test", "--tenant", "acme"}, flags...)...)
	s.save("log.pub", s.read(s.Path("keys", "log.pub")))
	return s
}

func (s site) at(clock string) site { return site{s.With("IRIN_NOW=2027-01-02T" + clock + "Z")} }

// clone returns a copy of the store, with the same working folder.
func (s site) clone(t testing.TB) site {
	c := site{s.With()}
	c.T, c.Dir = t, filepath.Join(t.TempDir(), "store")
	c.passes(c.Finish(c.Program("cp", "-Rp", s.Dir, c.Dir)))
	return c
}

func (s site) forge() *testkit.Forge { return testkit.NewForge(s.T, s.Dir) }

func (s site) read(path string) string {
	data, err := os.ReadFile(path)
	require.NoError(s.T, err)
	return string(data)
}

func (s site) write(path, content string) {
	require.NoError(s.T, os.WriteFile(path, []byte(content), 0o600))
}

// save writes a file in the working folder, and returns its path.
func (s site) save(name, content string) string {
	path := filepath.Join(s.Work, name)
	s.write(path, content)
	return path
}

func (s site) chainFile() string { return s.Path(chain.ChainFile) }

func (s site) editChain(old, with string) {
	s.write(s.chainFile(), strings.Replace(s.read(s.chainFile()), old, with, 1))
}

// cutTo keeps the first n records of the chain.
func (s site) cutTo(n int) {
	s.write(s.chainFile(), strings.Join(strings.SplitAfter(s.read(s.chainFile()), "\n")[:n], ""))
}

func (s site) submit(name string, flags ...string) string {
	s.T.Helper()
	args := []string{"submit", "--json", "--job", "Check " + name, "--subject", "host-3", "--in-response-to", name}
	return testkit.One[client.Row](s.T, s.OK(append(args, flags...)...)).ID.String()
}

// submitMany stages the jobs "Check 0" to "Check n-1" in one commit.
func (s site) submitMany(n int) {
	draft := s.OK("propose", "--job", "Check NUMBER", "--subject", "host-3", "--in-response-to", "NUMBER")
	var batch strings.Builder
	for i := range n {
		batch.WriteString(strings.ReplaceAll(draft, "NUMBER", fmt.Sprint(i)))
	}
	s.OK("submit", s.save("batch.jsonl", batch.String()))
}

// claim returns a shell that holds the directive's handle.
func (s site) claim(id string, flags ...string) site {
	s.T.Helper()
	row := testkit.One[client.Row](s.T, s.OK(append([]string{"claim", id, "--json"}, flags...)...))
	return site{s.With("IRIN_ID="+id, "IRIN_HANDLE="+row.WorkerProvenance.OpaqueHandle)}
}

// enroll makes and enrols a key, and returns its private file.
func (s site) enroll(name string, flags ...string) string {
	s.OK("key", "generate", name)
	s.OK(append([]string{"key", "enroll", name + ".pub"}, flags...)...)
	return name + ".pem"
}

func (s site) checkpoint(name string) string { return s.save(name, s.OK("chain", "checkpoint")) }

// auditCopy audits the chain as a stranger does, who has only the first log key.
func (s site) auditCopy(flags ...string) result {
	return s.Run(append([]string{"chain", "verify", s.chainFile(), "--key", "log.pub"}, flags...)...)
}

func (s site) passes(got result) {
	s.T.Helper()
	require.Zero(s.T, got.Status, got.Stderr)
}

func (s site) fails(got result, status int, message string) {
	s.T.Helper()
	require.Contains(s.T, got.Stderr, message)
	require.Equal(s.T, status, got.Status)
}

func (s site) parseID(text string) (id directive.ID) {
	require.NoError(s.T, id.UnmarshalText([]byte(text)))
	return id
}

func (s site) encode(v any) string {
	data, err := json.Marshal(v)
	require.NoError(s.T, err)
	return string(data)
}
