package postgres_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const awaitsStandby = `wait_event = 'SyncRep'`

// A replicated site is two servers, of a role that owns only its schema, on a primary with a
// synchronous standby.
type replicated struct {
	*site
	standby *testkit.Postgres
	wire    *proxy
	a, b    *node
}

func newReplicated(t *testing.T) *replicated {
	if testing.Short() {
		t.Skip("it starts two clusters")
	}
	t.Parallel()
	s := newSite(t, testkit.StartPostgres(t))
	r := &replicated{site: s, wire: newProxy(t, s.pg.Address)}
	s.exec(`CREATE ROLE app LOGIN PASSWORD '` + s.pg.Password + `'; CREATE SCHEMA irin AUTHORIZATION app;
		ALTER ROLE app SET client_min_messages = error; ALTER ROLE app SET synchronous_commit = local`)
	r.standby = s.pg.StartStandby()
	s.exec(`ALTER SYSTEM SET synchronous_standby_names = '*'`)
	s.exec(`SELECT pg_reload_conf()`)
	testkit.Await(t, "the standby", func() bool {
		return query[bool](s, `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	})
	imported := r.importAsApp(s.home)
	require.Zero(t, imported.Status, imported.Stderr)
	r.a, r.b = s.serve(s.home, r.appURL()), s.serve(s.copyOf(s.home, "keys"), r.appURL())
	return r
}

func (r *replicated) appURL() string {
	return strings.Replace(r.pg.URL(r.wire.address, r.database), "//irin:", "//app:", 1)
}

func (r *replicated) importAsApp(sh *testkit.Shell) testkit.Result {
	return sh.Finish(r.irind(sh, "import", "--postgres", r.appURL()))
}

// cancelWaits cancels every wait for the standby, and returns how many there were.
func (r *replicated) cancelWaits() int {
	return query[int](r.site, `SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE `+awaitsStandby)
}

// neverSucceed has clients repeat their requests while many waits for the standby are cancelled.
func (r *replicated) neverSucceed(requests map[string]func(context.Context) error) {
	ctx, cancel := context.WithCancel(r.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for name, request := range requests {
		clients.Go(func() {
			if err := request(ctx); !fault.Is(err, fault.Unavailable) {
				assert.ErrorIs(r, err, context.Canceled, name)
			}
		})
	}
	cancelled := 0
	testkit.Await(r, "the repeats", func() bool {
		cancelled += r.cancelWaits()
		return cancelled >= 4*len(requests) || r.Failed()
	})
}

// importFails checks that an import does not take a cancelled wait for a commit.
func (r *replicated) importFails(sh *testkit.Shell) {
	done := make(chan testkit.Result, 1)
	go func() { done <- r.importAsApp(sh) }()
	testkit.Await(r, "the import", func() bool { r.cancelWaits(); return len(done) > 0 })
	result := <-done
	assert.Equal(r, 1, result.Status)
	assert.Contains(r, result.Stderr, "synchronous replication")
}

// strand stops the standby, has a server stage a directive, and ends that commit's wait. It checks
// that nothing relies on the commit, and returns where the outcome of the request will arrive.
func (r *replicated) strand(endWait func()) <-chan error {
	r.agree(r.a, r.b)
	confirmed := r.sharedChain()
	signed := r.a.remote.Pipe(r.a.remote.OK("propose", "--job", "stranded", "--subject", "disk"), "sign", "--sign-key", r.home.Path("keys", "signer.pem"))
	require.Zero(r, signed.Status, signed.Stderr)
	// The command would give up after 20 s, which a slow restart can take.
	patient := r.a.client()
	patient.Patience = 3 * time.Minute

	r.standby.Crash()
	submitted := make(chan error, 1)
	go func() {
		_, err := client.Append.Do(r.Context(), patient, client.AppendRequest{Items: []client.Input{{Directive: []byte(signed.Stdout)}}})
		submitted <- err
	}()
	r.sessions(1, awaitsStandby)
	endWait()
	testkit.Await(r, "the commit to show", func() bool { return r.sharedChain() != confirmed })

	requests := map[string]func(context.Context) error{}
	for name, n := range map[string]*node{"its server": r.a, "another server": r.b} {
		requests["a read at "+name] = func(ctx context.Context) error {
			_, err := client.ListTokens.Do(ctx, n.client(), client.Empty{})
			return err
		}
		requests["a long poll at "+name] = func(ctx context.Context) error {
			_, err := client.Claim.Do(ctx, n.client(), client.ClaimRequest{Limit: 1, LeaseMS: leaseMS, WaitMS: 30_000, Worker: "w", Hand: record.Free})
			return err
		}
	}
	r.neverSucceed(requests)
	assert.Empty(r, submitted, "no repeat of the request is answered")
	assert.Equal(r, confirmed, r.a.mirror())
	assert.Equal(r, confirmed, r.b.mirror())
	return submitted
}

func TestAnUnreplicatedCommitIsAnsweredWhenTheStandbyReturns(t *testing.T) {
	r := newReplicated(t)
	for i, endWait := range []func(){
		func() { r.cancelWaits() },
		func() { r.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ` + awaitsStandby) },
		func() { r.pg.Crash(); r.pg.Start() },
	} {
		submitted := r.strand(endWait)
		r.standby.Start()
		require.NoError(t, <-submitted)
		assert.Equal(t, 2*i+1, strings.Count(r.sharedChain(), `"kind":"directive"`))
		r.b.submit() // a long poll that was under way may have claimed the first
		deliver(r.b.remote, "81% full")
	}
	r.agree(r.a, r.b)
}

func TestThePromotedStandbyHasAllThatWasAnsweredOrMirrored(t *testing.T) {
	r := newReplicated(t)
	id := r.b.submit()
	r.agree(r.a, r.b)

	// A file that the primary alone has is not stored, however often it is sent.
	r.standby.Crash()
	r.neverSucceed(map[string]func(context.Context) error{"an upload": func(ctx context.Context) error {
		_, err := client.PutEvidence.Do(ctx, r.a.client(), client.Upload{Hold: client.Hold{Target: client.Target{ID: id}}, Content: strings.NewReader("a report")})
		return err
	}})
	testkit.Await(t, "the uploads to end", func() bool { return r.cancelWaits() == 0 })
	require.Equal(t, 1, query[int](r.site, `SELECT count(*) FROM irin.files`))
	r.importFails(r.copyOf(r.home, "."))
	other := testkit.NewStore(t)
	other.Token("operator")
	r.importFails(other)

	submitted := r.strand(func() { r.cancelWaits() })
	// Nobody cancels this wait, so it times out.
	health, err := (&http.Client{Timeout: time.Minute}).Get(r.b.server.URL + "/healthz")
	require.NoError(t, err)
	require.NoError(t, health.Body.Close())
	assert.Equal(t, http.StatusServiceUnavailable, health.StatusCode)

	r.pg.Crash()
	r.standby.Start()
	r.standby.Promote()
	r.pg = r.standby
	assert.NotContains(t, r.sharedChain(), "stranded")
	assert.Zero(t, query[int](r.site, `SELECT count(*) FROM irin.files`))
	r.agree(r.a, r.b)

	r.wire.retarget(r.standby.Address)
	require.NoError(t, <-submitted)
	assert.Contains(t, r.sharedChain(), "stranded")
	r.b.submit()
	deliver(r.b.remote, "81% full")
	r.agree(r.a, r.b)
}

func TestAnAnnouncedCommitIsNotConfirmedAgain(t *testing.T) {
	r := newReplicated(t)
	r.sessions(2, `query LIKE 'LISTEN%'`)
	// Any confirmation of its own would now fail a server's request.
	r.exec(`DO $$ BEGIN EXECUTE (SELECT 'REVOKE EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' FROM PUBLIC'
		FROM pg_proc WHERE proname = 'pg_logical_emit_message'); END $$`)
	for _, n := range []*node{r.a, r.b, r.a} {
		n.submit()
		r.agree(r.a, r.b)
	}
}
