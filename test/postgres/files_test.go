package postgres_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func (n *node) client() *client.Client {
	c, err := client.New("http://"+n.address, n.token, "")
	require.NoError(n, err)
	return c
}

func evidencePath(sh *testkit.Shell, content string) string {
	return sh.Path("evidence", chain.Sum([]byte(content)).String())
}

// deliver acks a directive with one artifact, named out.
func deliver(sh *testkit.Shell, content string) {
	require.NoError(sh.T, os.WriteFile(filepath.Join(sh.Work, "out"), []byte(content), 0o600))
	sh.With(claim(sh)...).OK("outbox", "ack", "--artifact", "out")
}

func evidenceIsShared(s *site) {
	s.home.OK("submit", "--job", "look", "--subject", "disk")
	deliver(s.home, "from before the import")
	a, b := s.pair()
	for _, content := range []string{"", strings.Repeat("x", 1<<20), strings.Repeat("0123456789", 300_000)} {
		id := a.submit()
		deliver(a.remote, content)
		s.agree(b)
		require.NoError(s, os.WriteFile(evidencePath(b.local, content), []byte("rot"), 0o600))
		assert.Equal(s, chain.Sum([]byte(content)), chain.Sum([]byte(b.remote.OK("runs", "artifact", id, "out"))), "it is fetched again")
	}

	// A file that went to one server is named at the other.
	target := client.Target{ID: a.submit()}
	file, err := client.PutEvidence.Do(s.Context(), a.client(), client.Upload{Hold: client.Hold{Target: target}, Content: strings.NewReader("a report")})
	require.NoError(s, err)
	_, err = client.OperatorAck.Do(s.Context(), b.client(), client.OperatorAckRequest{Target: target, Account: record.Account{ReportFile: &file}})
	require.NoError(s, err)

	// So is one that an upload left on a server's disk alone.
	require.NoError(s, os.WriteFile(evidencePath(a.local, "stray"), []byte("stray"), 0o600))
	file = record.File{SHA256: chain.Sum([]byte("stray")), Size: 5}
	_, err = client.OperatorAck.Do(s.Context(), a.client(), client.OperatorAckRequest{Target: client.Target{ID: a.submit()}, Account: record.Account{ReportFile: &file}})
	require.NoError(s, err)
	s.agree(a, b)
}

func changedEvidenceIsNotTakenIn(s *site) {
	id := testkit.One[client.Row](s, s.home.OK("submit", "--json", "--job", "look", "--subject", "disk")).ID.String()
	deliver(s.home, "81% full")
	s.moveIn()
	s.exec(`UPDATE irin.files SET data = '18% full'`)
	b := s.serve(s.copyOf(s.home, "keys"), s.url())
	assert.Empty(s, blobsIn(s, b.local, "evidence"))
	assert.Contains(s, b.remote.Run("runs", "artifact", id, "out").Stderr, "bad_evidence")
	assert.Contains(s, b.local.Run("chain", "verify").Stderr, "bad_evidence")
	b.submit() // the log goes on
}

func blobsIn(s *site, sh *testkit.Shell, name string) []string {
	files, err := filepath.Glob(sh.Path(name, "*"))
	require.NoError(s, err)
	return files
}

func rejectionDeletesEverywhere(s *site) {
	s.home.OK("submit", "--job", "look", "--subject", "disk")
	hand := claim(s.home)
	s.home.With(hand...).OK("hand", "remember", "recall", "from before the import")
	stale := s.copyOf(s.home, ".")
	s.moveIn()
	wire := newProxy(s.T, s.pg.Address)
	a, b := s.serve(s.home, s.pg.URL(wire.address, s.database)), s.serve(s.copyOf(s.home, "keys"), s.url())
	wire.arm(beforeCommit) // the repeat must leave no second copy of the text
	a.remote.With(hand...).OK("hand", "remember", "recall", "from after it")
	require.True(s, wire.sprung())

	requests := testkit.Lines[client.Memory](s, b.remote.OK("librarian", "list", "--json"))
	require.Len(s, requests, 2)
	for i, text := range []string{"from before the import", "from after it"} {
		request := strconv.FormatInt(requests[i].Request, 10)
		assert.Contains(s, b.remote.OK("librarian", "show", request), text)
		b.remote.OK("librarian", "reject", request)
	}
	require.Zero(s, s.importFrom(stale).Status)
	assert.Zero(s, query[int](s, `SELECT count(*) FROM irin.files`), "an old copy brings no text back")
	nodes := []*node{a, b, s.serve(stale, s.url()), s.serve(s.copyOf(s.home, "keys"), s.url())}
	s.agree(nodes...)
	for _, n := range nodes {
		assert.Empty(s, blobsIn(s, n.local, "memory"))
	}
}
