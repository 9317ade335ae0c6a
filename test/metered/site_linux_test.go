package metered

import (
	"flag"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

const (
	key = "made-up-key-7c41e09b5d2f8a63"

	// functions gives a hand the command ask, which calls the model with an output cap of $1 tokens.
	functions = `ask() { curl -fsS "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' \
		-d '{"model":"scripted","max_tokens":'"$1"',"messages":[{"role":"user","content":"Go on."}]}'; }; `
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are processors.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testkit.OnlyLoopback(func() { testkit.SlowSuite(m) })
}

func TestAllAgainEverywhere(t *testing.T) {
	t.Parallel()
	// The others are about the store's sums, in which neither the level nor the user plays a part.
	testkit.AgainEverywhere(t, "-test.run=WithinItsBudget|Killing|RemoteWorker|NamesItsCause|Listed|Council|AnswerIsItsReport", "-test.skip=/remote")
}

// A site is an operator's store, a provider, and a worker that has the provider's key. When its test ends,
// the chain must verify, and no file of the store may hold that key.
type site struct {
	*testkit.Shell
	t      *testing.T
	model  *provider.Server
	worker *testkit.Shell
	flags  []string // what the worker needs for every run
}

// newSite also marks the test as parallel.
func newSite(t *testing.T, script func(provider.Request) provider.Turn, initFlags ...string) *site {
	t.Helper()
	t.Parallel()
	testkit.NeedSandbox(t)
	testkit.Need(t, "curl")
	s := &site{Shell: testkit.NewStore(t, initFlags...), t: t, model: &provider.Server{Key: key, Script: script}}
	upstream := httptest.NewServer(s.model)
	t.Cleanup(upstream.Close)
	s.worker = s.With(append(provider.Env(upstream.URL, key), "TMPDIR="+t.TempDir(), "WATCH_WORKER_ENABLED=1")...)
	t.Cleanup(func() {
		s.OK("chain", "verify")
		s.Start(s.Program("grep", "-rlF", key, s.Dir)).Exits(1)
	})
	return s
}

// uses is a model whose every answer would like so many tokens.
func uses(tokens int64) func(provider.Request) provider.Turn {
	return provider.Turns(provider.Turn{Text: "More.", OutputTokens: tokens})
}

// through leaves the worker only a server and a worker's token.
func (s *site) through(server string) {
	s.worker = s.worker.With("IRIN_SERVER="+server, "IRIN_TOKEN="+s.Token("worker"), "IRIN_DIR="+s.t.TempDir())
	s.flags = []string{"--key", s.Path("keys", "signer.pub"), "--worker-key", s.Path("keys", "worker.pem")}
}

func (s *site) submit(flags ...string) string {
	s.t.Helper()
	args := append([]string{"submit", "--json", "--job", "Mend it.", "--subject", "the notes"}, flags...)
	return testkit.One[client.Row](s.t, s.OK(args...)).ID.String()
}

func tokens(budget string) []string { return []string{"--budget", budget, "--budget-unit", "tokens"} }

// start starts `irin run` or `irin pool` on a line of shell that can ask the model.
func (s *site) start(verb, script string, flags ...string) *testkit.Process {
	s.t.Helper()
	args := slices.Concat([]string{verb, "--api", "anthropic"}, s.flags, flags, []string{"--", "sh", "-c", functions + script})
	return s.Start(s.worker.Command(args...))
}

func (s *site) run(script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.start("run", script, flags...)
}

func (s *site) row(id string) client.Row {
	s.t.Helper()
	return testkit.One[client.Row](s.t, s.OK("outbox", "show", id, "--json"))
}

// ended requires a directive's last run to have ended for a cause, and returns that run.
func (s *site) ended(id string, cause record.Cause) *client.Run {
	s.t.Helper()
	run := s.row(id).Run
	require.NotNil(s.t, run)
	require.Equal(s.t, &cause, run.EndCause, run.Reason)
	return run
}

// billed returns the tokens that the provider has charged for.
func (s *site) billed() int64 {
	bill := s.model.Bill()
	return bill.Input + bill.Output
}
