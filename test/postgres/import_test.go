package postgres_test

import (
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func importRefuses(s *site) {
	forged := s.copyOf(s.home, ".")
	forge := testkit.NewForge(s, forged.Dir)
	d := forge.Directive("one")
	d.Signature = forge.Directive("another").Signature
	forge.Seal(d)

	rotating := s.copyOf(s.home, ".")
	forge = testkit.NewForge(s, rotating.Dir)
	forge.Seal(&chain.Rotate{Key: sig.Public(sig.NewKey(make([]byte, 32)))})

	bare := s.copyOf(s.home, ".")
	require.Zero(s, bare.Pipe("a plan", "doc", "put", "plan").Status)
	require.NoError(s, os.Remove(evidencePath(bare, "a plan")))

	for cause, sh := range map[string]*testkit.Shell{
		"bad_chain": forged, "bad_evidence": bare, "not the log key in force": rotating, "operator token": testkit.NewStore(s),
	} {
		assert.Contains(s, s.importFrom(sh).Stderr, cause)
		assert.NoFileExists(s, sh.Path("mirror"))
	}
	assert.Zero(s, query[int](s, `SELECT count(*) FROM pg_tables WHERE schemaname = 'irin'`))
	s.wontServe(s.home, s.url(), 2, "irind import")
}

func importCanBeRepeated(s *site) {
	// Another log has made the tables, and one import dies as it sends its lines.
	other := newSite(s.T, s.pg)
	other.database = s.database
	other.moveIn()
	others := query[int](s, `SELECT count(*) FROM irin.records`)
	wire := newProxy(s.T, s.pg.Address)
	wire.arm(beforeCommit)
	assert.Equal(s, 1, s.home.Finish(s.irind(s.home, "import", "--postgres", s.pg.URL(wire.address, s.database))).Status)
	assert.Equal(s, others, query[int](s, `SELECT count(*) FROM irin.records`))
	s.home.OK("submit", "--job", "look", "--subject", "disk") // it is still a store of its own

	// The next is refused at its commit, after the store is marked.
	s.exec(`CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON irin.records INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION irin.refuse()`)
	assert.Equal(s, 1, s.importFrom(s.home).Status)
	assert.Equal(s, 2, s.home.Run("claim").Status)
	s.wontServe(s.home, s.url(), 6, "irind import")
	s.exec(`DROP TRIGGER fail ON irin.records`)

	assert.Contains(s, s.importFrom(s.home).Stdout, "6 records, 6 of them new")
	assert.Contains(s, s.importFrom(s.home).Stdout, "6 records, 0 of them new")
	claim(s.serve(s.home, s.url()).remote)
}

// Its commits end inside pages, and one is longer than two of them.
func longChainIsJoined(s *site) {
	forge := testkit.NewForge(s, s.home.Dir)
	for _, records := range []int{1500, 1500, 4500, 1} {
		forge.Seal(slices.Repeat([]record.Body{&record.Config{Key: "lane.external", Value: "3"}}, records)...)
	}
	a, b := s.pair()
	assert.Len(s, b.mirror(), len(a.mirror()), "a server is up to date before it listens")
	s.agree(b)
}

func joinNeedsTheKeys(s *site) {
	s.wontServe(s.copyOf(s.home, "keys"), s.url(), 1, "irind import")
	s.moveIn()
	s.wontServe(testkit.NewShell(s), s.url(), 1, "Copy keys/")

	stranger := s.copyOf(testkit.NewStore(s), "keys")
	s.wontServe(stranger, s.url(), 1, "no log with this store's key")

	public := s.copyOf(s.home, "keys")
	require.NoError(s, os.Remove(public.Path("keys", "log.pem")))
	s.wontServe(public, s.url(), 1, "log.pem")

	// The database's word that a log goes with a key counts for nothing.
	s.exec(`UPDATE irin.logs SET key = $1`, []byte(sig.Public(testkit.NewForge(s, s.home.Dir).Signer)))
	require.NoError(s, os.WriteFile(stranger.Path("keys", "log.pub"), []byte(read(s, s.home.Path("keys", "signer.pub"))), 0o600))
	s.wontServe(stranger, s.url(), 6, "never sealed this chain")
}

// This follows docs/postgres.md.
func logKeyCanBeRotated(s *site) {
	a, b := s.pair()
	a.submit()
	a.stop()
	b.stop()
	require.NoError(s, os.Remove(s.home.Path("mirror")))
	s.home.OK("key", "rotate")
	s.moveIn()

	s.wontServe(b.local, s.url(), 2, "from before a rotation")
	require.NoError(s, os.RemoveAll(b.local.Path("keys")))
	require.NoError(s, os.Rename(s.copyOf(s.home, "keys").Path("keys"), b.local.Path("keys")))
	nodes := []*node{s.serve(s.home, s.url()), s.serve(b.local, s.url()), s.serve(s.copyOf(s.home, "keys"), s.url())}
	for _, n := range nodes {
		n.submit()
	}
	s.agree(nodes...)
}

// This follows docs/postgres.md too.
func lossCanBeRecorded(s *site) {
	s.moveIn()
	fetched := s.copyOf(s.home, "keys")
	s.serve(fetched, s.url()).stop()
	require.NoError(s, os.Remove(fetched.Path("mirror")))
	fetched.OK("chain", "recover", "--accept-loss")
	token := fetched.Token("operator")
	require.Zero(s, s.importFrom(fetched).Status)

	n := s.serve(s.copyOf(s.home, "keys"), s.url())
	assert.Contains(s, n.remote.Run("status").Stderr, "unauthorized")
	n.server.Client(token).OK("status")
}

func noFailureShowsThePassword(s *site) {
	s.moveIn()
	for url, status := range map[string]int{
		s.pg.URL(s.pg.Address, "absent"):                     1,
		s.pg.URL(newProxy(s.T).address, s.database):          1,
		strings.Replace(s.url(), "irin:", "irin:wrong", 1):   1,
		strings.Replace(s.url(), "irin:", "irin:%zz", 1):     2,
		strings.Replace(s.url(), "=disable", "=perhaps", 1):  2,
		"host=127.0.0.1 port=x password = '" + s.pg.Password: 2,
	} {
		s.wontServe(s.home, url, status, "irind: ")
		result := s.home.Finish(s.irind(s.home, "import", "--postgres", url))
		assert.Equal(s, status, result.Status)
		assert.NotContains(s, result.Stderr, s.pg.Password)
	}
	assert.NotContains(s, s.home.Finish(s.irind(s.home.With("IRIN_POSTGRES="+s.url()), "serve", "--help")).Stdout, s.pg.Password)
}
