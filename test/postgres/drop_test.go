package postgres_test

import (
	"os"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

const leaked = "hunter2-Zq7XwVb9Kp"

func (s *site) inDatabase(content string) bool {
	return query[bool](s, `SELECT EXISTS (SELECT FROM irin.files WHERE data = '`+content+`')`)
}

func drop(sh *testkit.Shell, content string) {
	sh.OK("evidence", "drop", chain.Sum([]byte(content)).String(), "--reason", "it leaked")
}

func dropDeletesEverywhere(s *site) {
	a, b := s.pair()
	down := s.serve(s.copyOf(s.home, "keys"), s.url())
	id := a.submit()
	deliver(a.remote, leaked)
	s.agree(b, down)
	down.kill()
	drop(b.remote, leaked)
	assert.False(s, s.inDatabase(leaked))
	assert.FileExists(s, evidencePath(down.local, leaked))
	down = s.serve(down.local, s.url())
	for _, n := range []*node{a, b, down} {
		assert.Contains(s, n.remote.Run("runs", "artifact", id, "out").Stderr, "it leaked")
		assert.NoFileExists(s, evidencePath(n.local, leaked))
	}

	// If it is handed in again, a server that meets both records late must keep it, and leave the database its copy.
	a.submit()
	deliver(a.remote, leaked)
	s.agree(a, b, down, s.serve(s.copyOf(s.home, "keys"), s.url()))
	assert.True(s, s.inDatabase(leaked))
}

func importBringsNoDropBack(s *site) {
	s.home.OK("submit", "--job", "look", "--subject", "disk")
	deliver(s.home, leaked)
	// This database is as one that was restored from before the drop.
	require.Zero(s, s.importFrom(s.copyOf(s.home, ".")).Status)
	drop(s.home, leaked)
	require.NoError(s, os.WriteFile(evidencePath(s.home, leaked), []byte(leaked), 0o600))
	s.moveIn()
	assert.False(s, s.inDatabase(leaked))
	s.useNewDatabase()
	s.moveIn()
	assert.False(s, s.inDatabase(leaked))
}

func databaseIsCollected(s *site) {
	a, b := s.pair()
	a.submit()
	deliver(a.remote, "named")
	hold := client.Hold{Target: client.Target{ID: a.submit()}}
	send := func(content string) {
		_, err := client.PutEvidence.Do(s.Context(), a.client(), client.Upload{Hold: hold, Content: strings.NewReader(content)})
		require.NoError(s, err)
	}
	send("stray")
	send("sent again")
	for range 2 {
		assert.Contains(s, b.remote.OK("evidence", "collect"), "deleted 0 files")
	}
	s.exec(`UPDATE irin.files SET data = int8send(1) WHERE shelf LIKE 'unnamed %'`) // as if that were long ago
	send("sent again")
	b.remote.OK("evidence", "collect", "--dry-run")
	assert.True(s, s.inDatabase("stray"))
	b.remote.OK("evidence", "collect")
	assert.Equal(s, []bool{true, true, false}, []bool{s.inDatabase("named"), s.inDatabase("sent again"), s.inDatabase("stray")})
	assert.Equal(s, 1, query[int](s, `SELECT count(*) FROM irin.files WHERE shelf = 'uploads'`), "only the new note is left")
	s.agree(a, b)
}

func mirrorIsBackedUp(s *site) {
	a, b := s.pair()
	id := a.submit()
	deliver(a.remote, "kept")
	s.agree(b)
	for _, from := range []*testkit.Shell{b.local, b.remote} {
		dir := s.TempDir()
		from.OK("backup", dir)
		assert.Equal(s, "kept", from.OK("runs", "artifact", id, "out", "--dir", dir))
		if from == b.local {
			restored := testkit.NewShell(s)
			restored.OK("restore", dir)
			restored.Token("operator")
			s.useNewDatabase()
			require.Zero(s, s.importFrom(restored).Status)
			assert.True(s, s.inDatabase("kept"))
		}
	}
}
