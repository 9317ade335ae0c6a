// Package postgres_test runs real servers on a real PostgreSQL.
package postgres_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// A site is one store, with an operator's token, and an empty database.
type site struct {
	*testing.T
	pg       *testkit.Postgres
	database string
	home     *testkit.Shell // of the store that is imported
	token    string
}

func newSite(t *testing.T, pg *testkit.Postgres, initFlags ...string) *site {
	t.Helper()
	s := &site{T: t, pg: pg, database: "postgres", home: testkit.NewStore(t, initFlags...)}
	s.useNewDatabase()
	s.token = s.home.Token("operator")
	return s
}

func (s *site) useNewDatabase() {
	name := "db" + strings.ToLower(rand.Text())
	s.database = "postgres"
	s.exec("CREATE DATABASE " + name)
	s.database = name
}

func (s *site) url() string { return s.pg.URL(s.pg.Address, s.database) }

func (s *site) connect() *pgx.Conn {
	s.Helper()
	conn, err := pgx.Connect(s.Context(), s.url())
	require.NoError(s, err)
	return conn
}

func (s *site) try(sql string, args ...any) error {
	conn := s.connect()
	defer func() { _ = conn.Close(s.Context()) }()
	_, err := conn.Exec(s.Context(), sql, args...)
	return err
}

func (s *site) exec(sql string, args ...any) {
	s.Helper()
	require.NoError(s, s.try(sql, args...))
}

func query[T any](s *site, sql string) (value T) {
	s.Helper()
	conn := s.connect()
	defer func() { _ = conn.Close(s.Context()) }()
	require.NoError(s, conn.QueryRow(s.Context(), sql).Scan(&value))
	return value
}

// sessions waits until so many of the servers' sessions meet a condition.
func (s *site) sessions(want int, condition string) {
	s.Helper()
	sql := `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'irind' AND ` + condition
	testkit.Await(s, condition, func() bool { return query[int](s, sql) == want })
}

// sharedChain returns the database's lines as a chain file.
func (s *site) sharedChain() string {
	return query[string](s, `SELECT coalesce(string_agg(convert_from(line, 'UTF8') || E'\n', '' ORDER BY seq), '') FROM irin.records`)
}

// tamper changes irin.records as only its owner can.
func (s *site) tamper(sql string) {
	s.exec(`ALTER TABLE irin.records DISABLE TRIGGER append_only;` + sql + `;ALTER TABLE irin.records ENABLE ALWAYS TRIGGER append_only`)
}

func (s *site) irind(sh *testkit.Shell, args ...string) *exec.Cmd {
	return sh.Program(filepath.Join(sh.Bin, "irind"), args...)
}

func (s *site) importFrom(sh *testkit.Shell) testkit.Result {
	return sh.Finish(s.irind(sh, "import", "--postgres", s.url()))
}

func (s *site) moveIn() {
	s.Helper()
	result := s.importFrom(s.home)
	require.Zero(s, result.Status, result.Stderr)
}

// copyOf returns a shell whose store has a copy of part of another, or with "." of all of it.
func (s *site) copyOf(from *testkit.Shell, part string) *testkit.Shell {
	sh := testkit.NewShell(s)
	require.NoError(s, os.Mkdir(sh.Dir, 0o700))
	require.NoError(s, exec.Command("cp", "-pR", from.Dir+"/"+part, sh.Dir).Run())
	return sh
}

// pair imports the store, and returns its server and one that has joined.
func (s *site) pair() (first, second *node) {
	s.moveIn()
	return s.serve(s.home, s.url()), s.serve(s.copyOf(s.home, "keys"), s.url())
}

// A node is a server and its mirror.
type node struct {
	*site
	server  *testkit.Server
	address string
	local   *testkit.Shell
	remote  *testkit.Shell // irin --server, as the operator
}

func (s *site) serve(sh *testkit.Shell, url string) *node {
	s.Helper()
	server := sh.With("IRIN_POSTGRES=" + url).Serve()
	s.Cleanup(func() { assert.NotContains(s, server.Log(), s.pg.Password) })
	return &node{site: s, server: server, address: strings.TrimPrefix(server.URL, "http://"), local: sh, remote: server.Client(s.token)}
}

// wontServe checks that a server exits at its start.
func (s *site) wontServe(sh *testkit.Shell, url string, status int, saying string) {
	s.Helper()
	result := sh.Finish(s.irind(sh.With("IRIN_POSTGRES="+url), "serve", "--listen", "127.0.0.1:0"))
	assert.Equal(s, status, result.Status, result.Stderr)
	assert.Contains(s, result.Stderr, saying)
	assert.NotContains(s, result.Stderr, s.pg.Password)
}

func (n *node) kill() { n.server.Stop(syscall.SIGKILL) }

func (n *node) stop() {
	n.Helper()
	assert.Zero(n, n.server.Stop(syscall.SIGTERM), n.server.Log())
}

// halts waits for the server to end by itself, over a bad chain.
func (n *node) halts(saying string) {
	n.Helper()
	testkit.Await(n, "the server to halt", func() bool { return strings.Contains(n.server.Log(), "irind: bad_chain") })
	assert.Equal(n, 6, n.server.Wait())
	assert.Contains(n, n.server.Log(), saying)
}

func (n *node) mirror() string { return read(n, n.local.Path(chain.ChainFile)) }

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// submit stages a directive through the server, and returns its ID.
func (n *node) submit() string {
	n.Helper()
	args := []string{"submit", "--json", "--job", "look", "--subject", "disk", "--sign-key", n.local.Path("keys", "signer.pem")}
	return testkit.One[client.Row](n, n.remote.OK(args...)).ID.String()
}

// claim returns the variables of a free hand that holds the next directive.
func claim(sh *testkit.Shell) []string {
	sh.T.Helper()
	row := testkit.One[client.Row](sh.T, sh.OK("claim", "--json"))
	return []string{"IRIN_ID=" + row.ID.String(), "IRIN_HANDLE=" + row.WorkerProvenance.OpaqueHandle}
}

// agree waits, asking the servers nothing, until each mirror is the database's chain, and audits it.
func (s *site) agree(nodes ...*node) {
	s.Helper()
	want := s.sharedChain()
	for _, n := range nodes {
		testkit.Await(s, "the mirror to keep up", func() bool { return n.mirror() == want })
		n.local.OK("chain", "verify")
	}
}

// TestSharedChain gives each case a database in one cluster, since a cluster is slow to make.
func TestSharedChain(t *testing.T) {
	t.Parallel()
	pg := testkit.StartPostgres(t)
	for name, test := range map[string]func(*site){
		"servers share one log":            serversShareOneLog,
		"a writer waits for the log's row": writerWaitsForTheRow,
		"rounds use the index":             roundsUseTheIndex,
		"the database tells the time":      databaseTellsTheTime,
		"commits are synchronous":          commitsAreSynchronous,
		"records cannot be changed":        recordsCannotBeChanged,
		"waiters hear of other servers":    waitersHearOfOtherServers,
		"a cut commit is made once":        cutCommitIsMadeOnce,
		"logs in one database stay apart":  logsStayApart,

		"evidence is shared":               evidenceIsShared,
		"changed evidence is not taken in": changedEvidenceIsNotTakenIn,
		"a rejection deletes everywhere":   rejectionDeletesEverywhere,
		"a drop deletes everywhere":        dropDeletesEverywhere,
		"an import brings no drop back":    importBringsNoDropBack,
		"the database is collected":        databaseIsCollected,
		"a mirror is backed up":            mirrorIsBackedUp,

		"a mirror refuses local writes":     mirrorRefusesLocalWrites,
		"a bad line is not taken in":        badLineIsNotTakenIn,
		"a database behind stops servers":   databaseBehindStopsServers,
		"a database apart stops servers":    databaseApartStopsServers,
		"a torn mirror mends itself":        tornMirrorMendsItself,
		"a damaged mirror is fetched again": damagedMirrorIsFetchedAgain,

		"the morning after":             morningAfter,
		"a succession":                  succeedThroughAStore,
		"an import refuses":             importRefuses,
		"an import can be repeated":     importCanBeRepeated,
		"a long chain is joined":        longChainIsJoined,
		"a join needs the log's keys":   joinNeedsTheKeys,
		"the log key can be rotated":    logKeyCanBeRotated,
		"servers share their witnesses": serversShareTheirWitnesses,
		"a loss can be recorded":        lossCanBeRecorded,
		"no failure shows the password": noFailureShowsThePassword,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, pg))
		})
	}
	t.Run("a test store keeps its own clock", func(t *testing.T) {
		t.Parallel()
		testStoreKeepsItsClock(newSite(t, pg, "--test"))
	})
}
