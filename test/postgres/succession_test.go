package postgres_test

import (
	"os"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/successor"
	"github.com/irin/irin/internal/testkit"
)

// succeedThroughAStore takes the steps of docs/succession.md.
func succeedThroughAStore(s *site) {
	a, b := s.pair()
	require.Zero(s, a.remote.Pipe("A plan.\n", "doc", "put", "plan").Status)
	a.submit()
	hand := a.remote.With(claim(a.remote)...)
	hand.OK("hand", "remember", "recall", "host-3 logs to /srv/log")
	hand.OK("outbox", "ack", "--report", "81% full")
	a.remote.OK("librarian", "approve", strings.Fields(a.remote.OK("inbox"))[0])
	assert.Contains(s, a.local.Run("chain", "succeed").Stderr, "cannot be succeeded in place")
	a.stop()
	b.stop()

	require.NoError(s, os.Remove(s.home.Path("mirror")))
	closed := *s.home
	closed.Dir = testkit.One[successor.Result](s, s.home.OK("chain", "succeed", "--json")).Archive
	result := s.importFrom(&closed)
	require.Zero(s, result.Status, result.Stderr)
	s.wontServe(b.local, s.url(), 5, "is closed")

	s.useNewDatabase()
	_, joined := s.pair()
	assert.Equal(s, "A plan.\n", joined.remote.OK("doc", "show", "plan"))
	assert.Contains(s, joined.remote.OK("doc", "show", "recall"), "/srv/log")
	joined.submit()
	joined.local.OK("chain", "verify")
	joined.remote.OK("chain", "verify", "--key", s.home.Path("keys", "log.pub"), "--predecessor", closed.Dir)
}
