package durability

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

const (
	now       = "2027-01-02T09:00:00Z"
	nextWeek  = "2027-01-09T09:00:00Z"
	exitBad   = 6
	exitState = 5
)

// A site is a shell whose clock stands still and whose chance repeats, so that the same commands
// write the same bytes.
type site struct{ *testkit.Shell }

func emptySite(t testing.TB) site {
	return site{testkit.NewShell(t).With("IRIN_NOW="+now, "IRIN_SEED=durability")}
}

func newSite(t testing.TB, env ...string) site {
	s := site{emptySite(t).With(env...)}
	s.OK("init", "--test", "--tenant", "acme")
	return s
}

// usedSite has a directive that is acked, one that is claimed and four that are staged, in four
// commits after the first two.
func usedSite(t testing.TB, env ...string) site {
	s := newSite(t, env...)
	s.submit("first", 4)
	s.OK(ackOf(s.claim())...)
	s.claim()
	s.submit("second", 2)
	return s
}

// clone copies the store with its files' times, so that the index is still believed.
func (s site) clone(t testing.TB) site {
	c := site{testkit.NewShell(t)}
	c.Env, c.Work = s.Env, s.Work
	if _, err := os.Stat(s.Dir); err != nil {
		return c
	}
	require.NoError(t, fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return os.Mkdir(c.Path(name), 0o700)
		}
		c.copyFrom(s, name)
		return nil
	}))
	return c
}

func (s site) copyFrom(other site, names ...string) {
	for _, name := range names {
		s.writeAsOf(other, name, other.read(name))
	}
}

// writeAsOf writes a file, and gives it the time that it has in another store.
func (s site) writeAsOf(other site, name string, data []byte) {
	info, err := os.Stat(other.Path(name))
	require.NoError(s.T, err)
	s.write(name, data)
	require.NoError(s.T, os.Chtimes(s.Path(name), info.ModTime(), info.ModTime()))
}

func (s site) read(name ...string) []byte {
	data, err := os.ReadFile(s.Path(name...))
	require.NoError(s.T, err)
	return data
}

func (s site) write(name string, data []byte) {
	require.NoError(s.T, os.WriteFile(s.Path(name), data, 0o600))
}

func (s site) remove(name string) { require.NoError(s.T, os.Remove(s.Path(name))) }

func (s site) chain() []byte { return s.read(chain.ChainFile) }

// file writes a file outside the store, and returns its path.
func (s site) file(data []byte) string {
	path := filepath.Join(s.T.TempDir(), "file")
	require.NoError(s.T, os.WriteFile(path, data, 0o600))
	return path
}

// proposals returns n of them, with characters of two, three and four bytes.
func proposals(name string, n int) []byte {
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, `{"schema":"irin.directive.proposal.v1","authority":"recommend","verdict":"Act",`+
			`"in_response_to":"%s-%d","rationale":"r","job":"é 磁盘 🧾","stop_condition":"s","return_expectation":"e",`+
			`"scope":{"tenant":"acme","subject":"disk","allowed_actions":["read","report"]}}`+"\n", name, i)
	}
	return text
}

func (s site) submit(name string, n int) { s.OK("submit", s.file(proposals(name, n))) }

func (s site) claim() client.Row { return testkit.One[client.Row](s.T, s.OK("claim", "--json")) }

func ackOf(row client.Row, flags ...string) []string {
	return append([]string{"outbox", "ack", row.ID.String(), "--json", "--handle", row.WorkerProvenance.OpaqueHandle}, flags...)
}

func (s site) list() string { return s.OK("outbox", "list", "--json") }

// verify requires the store's audit to pass.
func (s site) verify() verify.Report {
	return testkit.One[verify.Report](s.T, s.OK("chain", "verify", "--json"))
}

// refuses requires a command to find the chain bad, and returns what it says.
func (s site) refuses(args ...string) string {
	s.T.Helper()
	result := s.Run(args...)
	require.Equal(s.T, exitBad, result.Status, "irin %q: %s%s", args, result.Stdout, result.Stderr)
	return result.Stderr
}

// requireSetAside requires bytes to be in torn/, and a record to name them.
func (s site) requireSetAside(data []byte) {
	name := chain.Sum(data).String()
	require.Equal(s.T, data, s.read(chain.TornDir, name))
	require.Contains(s.T, string(s.chain()), fmt.Sprintf(`{"sha256":"%s","size":%d}`, name, len(data)))
}

func records(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }

// firstLines returns the start of a chain.
func firstLines(data []byte, n int) []byte {
	return []byte(strings.Join(strings.SplitAfter(string(data), "\n")[:n], ""))
}

// edit changes the first letters of a text in a chain, and keeps its length.
func edit(data []byte, text string) []byte {
	return bytes.Replace(data, []byte(text), []byte(strings.ToUpper(text)), 1)
}
