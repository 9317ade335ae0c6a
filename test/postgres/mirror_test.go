package postgres_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// contents returns every file of a store but its index.
func contents(s *site, sh *testkit.Shell) map[string]string {
	files := map[string]string{}
	require.NoError(s, filepath.WalkDir(sh.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "index.") {
			files[path] = read(s, path)
		}
		return err
	}))
	return files
}

func mirrorRefusesLocalWrites(s *site) {
	id := testkit.One[client.Row](s, s.home.OK("submit", "--json", "--job", "look", "--subject", "disk")).ID.String()
	hand := s.home.With(claim(s.home)...)
	earlier := s.serve(s.home, "")
	s.moveIn()
	require.NoError(s, os.WriteFile(filepath.Join(hand.Work, "out"), []byte("text"), 0o600))
	before := contents(s, s.home)
	for _, line := range []string{
		"submit --job look --subject disk", "claim", "outbox heartbeat", "outbox ack --artifact out", "outbox cancel " + id,
		"hand remember recall text", "doc put plan out", "config set lane.external 1", "token create --role operator",
		"key rotate", "key revoke signer", "chain recover", "chain recover --accept-loss", "run --unconfined -- true",
		"chain prove " + id, // it records lapsed leases first
	} {
		result := hand.Run(strings.Fields(line)...)
		assert.Equal(s, 2, result.Status, line)
		assert.Contains(s, result.Stderr, "--server", line)
	}
	s.wontServe(s.home, "", 2, "--postgres")
	assert.Contains(s, earlier.remote.Run("outbox", "cancel", id).Stderr, "is a mirror", "a server from before the import")

	for _, line := range []string{"status", "outbox list", "outbox show " + id, "chain verify", "chain checkpoint"} {
		s.home.OK(strings.Fields(line)...)
	}
	assert.Equal(s, before, contents(s, s.home))
}

func badLineIsNotTakenIn(s *site) {
	s.moveIn()
	before := s.sharedChain()
	setting := &record.Config{Key: "lane.external", Value: "3"}
	for cause, spoil := range map[string]func(*testkit.Forge) string{
		"the seal is not a signature": func(f *testkit.Forge) string {
			// A sound seal follows the bad one, and links to it.
			first := f.Seal(setting)
			first.Line = []byte(strings.Replace(string(first.Line), `"3"`, `"9"`, 1))
			tip := first.Tip()
			tip.Hash = chain.Sum(first.Line)
			body, err := chain.NewBody(setting.Kind(), setting)
			require.NoError(s, err)
			next := chain.NewCommit(tip)
			require.NoError(s, next.Add(f.Now, body))
			lines, err := next.Seal(f.LogKey)
			require.NoError(s, err)
			return string(first.Line) + "\n" + string(lines)
		},
		"no seal follows": func(f *testkit.Forge) string {
			f.Seal(setting, setting)
			first, _, _ := strings.Cut(read(s, filepath.Join(f.Dir, chain.ChainFile))[len(before):], "\n")
			return first
		},
		"a line was dropped": func(f *testkit.Forge) string {
			f.Seal(setting)
			return string(f.Seal(setting).Line)
		},
		"breaks a rule": func(f *testkit.Forge) string {
			return string(f.Seal(&record.Cancel{Ref: record.Ref{After: 2, ID: f.Directive("absent").Order.ID}}).Line)
		},
		"signature": func(f *testkit.Forge) string {
			d := f.Directive("one")
			d.Signature = f.Directive("another").Signature
			return string(f.Seal(d).Line)
		},
		"not one valid JSON value": func(*testkit.Forge) string { return "hello" },
	} {
		a := s.serve(s.home, s.url())
		lines := strings.Split(strings.TrimSpace(spoil(testkit.NewForge(s, s.copyOf(s.home, ".").Dir))), "\n")
		s.exec(`INSERT INTO irin.records SELECT log, 4 + n, convert_to(line, 'UTF8')
			FROM irin.logs, unnest($1::text[]) WITH ORDINALITY AS new (line, n)`, lines)
		a.halts(cause)
		assert.Equal(s, before, a.mirror(), cause)
		s.tamper(`DELETE FROM irin.records WHERE seq > 4`)
	}
}

func databaseBehindStopsServers(s *site) {
	a, b := s.pair()
	id := a.submit()
	deliver(a.remote, "81% full")
	s.agree(a, b)
	whole := a.mirror()
	s.tamper(`DELETE FROM irin.records WHERE seq > 4; DELETE FROM irin.files`) // as an old backup would have it
	a.halts("behind")
	b.halts("irind import")
	s.wontServe(a.local, s.url(), 6, "behind")
	assert.Equal(s, whole, a.mirror())

	require.Zero(s, s.importFrom(b.local).Status)
	assert.Equal(s, whole, s.sharedChain())
	assert.Equal(s, "81% full", s.serve(s.copyOf(s.home, "keys"), s.url()).remote.OK("runs", "artifact", id, "out"))
}

func databaseApartStopsServers(s *site) {
	twin := s.copyOf(s.home, ".")
	s.home.OK("config", "set", "lane.external", "1")
	twin.OK("config", "set", "lane.external", "2")
	twin.OK("config", "set", "lane.external", "3")
	s.moveIn()
	result := s.importFrom(twin)
	assert.Equal(s, 6, result.Status)
	assert.Contains(s, result.Stderr, "apart")
	assert.NoFileExists(s, twin.Path("mirror"))

	before := s.sharedChain()
	s.useNewDatabase()
	require.Zero(s, s.importFrom(twin).Status)
	s.wontServe(s.home, s.url(), 6, "apart")
	assert.Equal(s, before, read(s, s.home.Path(chain.ChainFile)))
}

func tornMirrorMendsItself(s *site) {
	a, b := s.pair()
	b.kill()
	a.submit()
	require.NoError(s, os.WriteFile(b.local.Path(chain.ChainFile), []byte(a.mirror()[:len(a.mirror())-30]), 0o600))
	b = s.serve(b.local, s.url())
	b.submit()
	s.agree(a, b)
	assert.NotContains(s, b.mirror(), `"kind":"torn"`)
}

func damagedMirrorIsFetchedAgain(s *site) {
	a, b := s.pair()
	a.submit()
	s.agree(b)
	b.stop()
	path := b.local.Path(chain.ChainFile)
	require.NoError(s, os.WriteFile(path, []byte(strings.Replace(b.mirror(), `"look"`, `"lock"`, 1)), 0o600))
	s.wontServe(b.local, s.url(), 6, "move its chain.jsonl away")
	require.NoError(s, os.Remove(path))
	s.agree(s.serve(b.local, s.url()))
}
