package postgres_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestIrinDoesNotLinkTheDriver(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "./cmd/irin")
	list.Dir = testkit.Root()
	packages, err := list.Output()
	require.NoError(t, err)
	assert.NotContains(t, string(packages), "pgx")
}

func serversShareOneLog(s *site) {
	a, b := s.pair()
	id := a.submit()
	hand := claim(b.remote)
	assert.Equal(s, 4, a.remote.Run("claim").Status, "the one directive is held")
	a.remote.With(hand...).OK("outbox", "ack", "--report", "81% full")
	assert.Equal(s, "81% full", strings.TrimSpace(b.remote.OK("outbox", "result", id)))

	assert.Regexp(s, `(?s)submitted by token \w{16} \(operator\).*acked by token`, b.remote.OK("outbox", "show", id))
	monitor := b.remote.With("IRIN_TOKEN=" + a.remote.Token("sentinel", "--name", "monitor"))
	monitor.OK("escalation", "add", "the disk is full", "--id", "disk")
	assert.Contains(s, a.remote.OK("escalation", "show", "disk"), "(monitor, sentinel)")

	auditor := b.remote.With("IRIN_TOKEN=" + a.remote.Token("auditor", "--name", "visitor"))
	auditor.OK("status")
	a.remote.OK("token", "revoke", "visitor")
	assert.Contains(s, auditor.Run("status").Stderr, "unauthorized")

	a.submit() // of which nobody asks b
	s.agree(a, b)
	assert.Equal(s, strings.Count(a.mirror(), "\n"), query[int](s, `SELECT count(*) FROM irin.records`))
	a.stop()
	b.stop()
}

func writerWaitsForTheRow(s *site) {
	a, _ := s.pair()
	id := a.submit()
	holder := s.connect()
	_, err := holder.Exec(s.Context(), `BEGIN; SELECT FROM irin.logs FOR UPDATE`)
	require.NoError(s, err)
	a.remote.OK("outbox", "show", id) // a reader does not wait

	before := s.sharedChain()
	claimed := make(chan testkit.Result, 1)
	go func() { claimed <- a.remote.Run("claim", "--json") }()
	s.sessions(1, `wait_event_type = 'Lock'`)
	assert.Equal(s, before, s.sharedChain())
	released := query[time.Time](s, `SELECT clock_timestamp()`)
	require.NoError(s, holder.Close(s.Context()))
	row := testkit.One[client.Row](s, (<-claimed).Stdout)
	assert.GreaterOrEqual(s, row.Run.OpenedAtMS, released.UnixMilli(), "the wait is not taken from the lease")
}

func frozenServerLosesTheLock(s *site) {
	a, b := s.pair()
	id := a.submit()
	holder := s.connect()
	_, err := holder.Exec(s.Context(), `BEGIN; SELECT FROM irin.logs FOR UPDATE`)
	require.NoError(s, err)
	late := make(chan testkit.Result, 1)
	go func() { late <- a.remote.Run("claim") }()
	s.sessions(1, `wait_event_type = 'Lock'`)
	a.server.Freeze()
	require.NoError(s, holder.Close(s.Context()))
	s.sessions(1, `state = 'idle in transaction'`)

	assert.Contains(s, claim(b.remote), "IRIN_ID="+id)
	a.server.Signal(syscall.SIGCONT)
	assert.Equal(s, 4, (<-late).Status, "what it decides on waking is not committed")
	s.agree(a, b)
}

func lastRecord(t testing.TB, text string) chain.Record {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(text), "\n")
	r, err := chain.Parse([]byte(lines[len(lines)-1]))
	require.NoError(t, err)
	return r
}

func databaseTellsTheTime(s *site) {
	start := time.Now().Truncate(time.Second).Add(time.Hour)
	s.exec(`CREATE TABLE public.clock (at timestamptz);
		CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT at FROM public.clock';
		ALTER DATABASE ` + s.database + ` SET search_path = public, pg_catalog`)
	s.exec(`INSERT INTO clock VALUES ($1)`, start)
	a, b := s.pair()
	id := a.submit()
	hand := claim(a.remote)
	assert.Equal(s, start.UnixMilli(), lastRecord(s, a.mirror()).At)

	s.exec(`UPDATE clock SET at = at + interval '301 seconds'`)
	assert.Equal(s, client.Staged, testkit.One[client.Row](s, b.remote.OK("outbox", "show", id, "--json")).Status)
	assert.Contains(s, b.remote.With(hand...).Run("outbox", "ack").Stderr, "invalid_handle")
}

func testStoreKeepsItsClock(s *site) {
	s.moveIn()
	a := s.serve(s.home.With("IRIN_NOW=2040-01-01T00:00:00Z"), s.url())
	a.remote.OK("config", "set", "lane.external", "3")
	assert.Equal(s, 2040, time.UnixMilli(lastRecord(s, s.sharedChain()).At).UTC().Year())
}

func commitsAreSynchronous(s *site) {
	s.moveIn()
	s.exec(`CREATE TABLE public.seen (setting text);
		CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO public.seen VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT ON irin.records EXECUTE FUNCTION public.note();
		CREATE TRIGGER note AFTER INSERT ON irin.files EXECUTE FUNCTION public.note()`)
	a := s.serve(s.home, s.url()+"&synchronous_commit=off&default_transaction_isolation=serializable")
	assert.Zero(s, a.remote.Pipe("a plan", "doc", "put", "plan").Status)
	assert.Equal(s, []string{"on", "on"}, query[[]string](s, `SELECT array_agg(setting) FROM seen`))
}

func recordsCannotBeChanged(s *site) {
	s.moveIn()
	before := s.sharedChain()
	for _, sql := range []string{
		`UPDATE irin.records SET line = '' WHERE seq = 2`,
		`DELETE FROM irin.records WHERE seq = 4`,
		`TRUNCATE irin.records`,
		`INSERT INTO irin.records SELECT * FROM irin.records ON CONFLICT (log, seq) DO UPDATE SET line = ''`,
		`SET session_replication_role = replica; DELETE FROM irin.records`,
	} {
		require.ErrorContains(s, s.try(sql), "append-only", sql)
	}
	require.ErrorContains(s, s.try(`INSERT INTO irin.records SELECT log, seq, '' FROM irin.records`), "duplicate key")
	assert.Equal(s, before, s.sharedChain())
}

func waitersHearOfOtherServers(s *site) {
	a, b := s.pair()
	s.sessions(2, `query LIKE 'LISTEN%'`)
	cutAt := query[string](s, `SELECT clock_timestamp()::text`)
	s.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'irind'`)
	s.sessions(2, `query LIKE 'LISTEN%' AND backend_start > '`+cutAt+`'`)

	// The test listens where the servers do.
	listener := s.connect()
	defer func() { _ = listener.Close(s.Context()) }()
	_, err := listener.Exec(s.Context(), query[string](s, `SELECT min(query) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'`))
	require.NoError(s, err)

	claimed := make(chan testkit.Result, 1)
	go func() { claimed <- b.remote.Run("claim", "--json", "--wait", "1m") }()
	id := a.submit()
	assert.Equal(s, id, testkit.One[client.Row](s, (<-claimed).Stdout).ID.String())
	_, err = listener.WaitForNotification(s.Context())
	require.NoError(s, err)
}

func cutCommitIsMadeOnce(s *site) {
	s.moveIn()
	wire := newProxy(s.T, s.pg.Address)
	a := s.serve(s.home, s.pg.URL(wire.address, s.database))
	for i, at := range []cut{beforeCommit, afterCommit} {
		a.submit()
		a.submit()
		wire.arm(at)
		hand := claim(a.remote)
		require.True(s, wire.sprung())
		assert.Equal(s, i+1, strings.Count(s.sharedChain(), `"kind":"claim"`))
		a.remote.With(hand...).OK("outbox", "ack")
	}
	assert.Contains(s, a.server.Log(), "may or may not have been made")
	s.agree(a)
}

func logsStayApart(s *site) {
	other := newSite(s.T, s.pg)
	other.database = s.database
	a, b := s.pair()
	c, d := other.pair()
	a.submit()
	assert.Equal(s, 4, d.remote.Run("claim").Status)
	id := c.submit()
	assert.Equal(s, 5, b.remote.Run("outbox", "show", id).Status)
	assert.Contains(s, claim(d.remote), "IRIN_ID="+id)
}
