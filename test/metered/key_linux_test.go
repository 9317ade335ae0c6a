package metered

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestARemoteWorkersKeyReachesNeitherItsHandNorTheServer(t *testing.T) {
	s := newSite(t, provider.Turns(provider.Turn{Text: "Your key is " + key}))
	server, err := url.Parse(s.Serve().URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // A worker hangs up on its last long poll.
	wire := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := httputil.DumpRequest(r, true)
		assert.NotContains(t, string(sent), key)
		forward.ServeHTTP(w, r)
	}))
	defer wire.Close()
	s.through(wire.URL)

	// What the hand sees is put through rot13, which no masking would know.
	id := s.submit(tokens("5000")...)
	s.run(`{ env; ask 100; } | tr a-z n-za-m; echo "stand-in $ANTHROPIC_API_KEY"`).Exits(0)
	report := s.OK("outbox", "result", id)
	assert.Contains(t, report, "Ybhe xrl vf")
	assert.NotContains(t, report, "znqr-hc-xrl")
	assert.Contains(t, report, "stand-in ***\n")

	run := s.ended(id, record.Delivered)
	assert.Equal(t, []any{[]string{"anthropic"}, false, record.ByWorkerKey, s.billed()}, []any{run.Grant.API, run.Grant.Net, run.HandVouchedBy, run.Spent})
}

func TestAKeyThatAHandFindsInAFileIsMasked(t *testing.T) {
	s := newSite(t, uses(1))
	s.Start(s.Program("sh", "-c", "echo "+key+" >notes.txt")).Exits(0)
	id := s.submit()
	s.run(`cat notes.txt; cp notes.txt copy; irin hand attach copy; true`, "--workspace", "--check", "cat notes.txt").Exits(0)
	assert.Equal(t, "***\n", s.OK("outbox", "result", id))
}

func TestWhatIsWrongBeforehandUsesNoAttempt(t *testing.T) {
	s := newSite(t, uses(1))
	id := s.submit()
	s.worker = s.worker.With("ALIAS=" + key)
	for want, flags := range map[string][]string{
		"--env ANTHROPIC_API_KEY would": {"--env", "ANTHROPIC_API_KEY"},
		"--env ALIAS would":             {"--env", "ALIAS"},
		"command line holds the key":    {"--workspace", "--check", "echo " + key},
		`not "antropic"`:                {"--api", "antropic"},
		"--unconfined and --api":        {"--unconfined"},
		"--net and --allow":             {"--net", "--allow", "example.com"},
		"claude":                        {"--agent", "clod"},
	} {
		assert.Contains(t, s.run("true", flags...).Exits(2), want)
	}
	s.worker = s.worker.With("ANTHROPIC_API_KEY=")
	assert.Contains(t, s.run("true").Exits(2), "ANTHROPIC_API_KEY")
	assert.Contains(t, s.start("pool", "true").Exits(2), "ANTHROPIC_API_KEY")
	assert.Zero(t, s.row(id).Attempts)
}

func TestAFailureNamesItsCause(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(down.Close)
	for name, c := range map[string]struct {
		env, terms []string
		want       string
	}{
		"a wrong key":             {env: []string{"ANTHROPIC_API_KEY=another-made-up-key"}, want: "ANTHROPIC_API_KEY"},
		"an unpriced model":       {terms: []string{"--budget", "100", "--budget-unit", "cents"}, want: "price.*scripted|scripted.*price"},
		"a provider that is down": {env: []string{"ANTHROPIC_BASE_URL=" + down.URL}, want: down.Listener.Addr().String()},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, uses(1))
			s.worker = s.worker.With(c.env...)
			terms := append([]string{"--max-attempts", "1"}, c.terms...)
			id := s.submit(terms...)
			assert.Regexp(t, c.want, s.run(`ask 100 2>/dev/null`).Exits(7))
			run := s.ended(id, record.Exited)
			assert.Regexp(t, c.want, run.Reason)
			assert.Zero(t, run.Spent)

			s.submit(terms...)
			if c.terms == nil { // A hand may take no notice of the error.
				assert.Regexp(t, c.want, s.run(`ask 100 2>/dev/null; true`).Exits(0))
				s.submit(terms...)
			}
			assert.Regexp(t, c.want, s.start("pool", `ask 100 2>/dev/null`, "--drain").Exits(7))
		})
	}
}

func TestCallsAndConnectionsAreListedAndACheckHasNoModel(t *testing.T) {
	s := newSite(t, uses(40))
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") })
	allowed, other := httptest.NewServer(hello), httptest.NewServer(hello)
	defer allowed.Close()
	defer other.Close()
	host := func(server *httptest.Server) string { return strings.TrimPrefix(server.URL, "http://") }

	id := s.submit()
	printed := s.run(`ask 100 >/dev/null; echo "ANTHROPIC_BASE_URL=$ANTHROPIC_BASE_URL" >gateway; curl -fs `+allowed.URL+` `+other.URL+`; true`,
		"--allow", host(allowed), "--workspace",
		"--check", functions+`! env | grep ANTHROPIC && . ./gateway && ! ask 100 && curl -fs `+allowed.URL).Exits(0)
	assert.Contains(t, printed, "the gateway refused ")
	assert.Len(t, s.model.Requests(), 1)
	assert.Equal(t, "hello\n", s.OK("outbox", "result", id))

	list := testkit.Lines[client.NetEntry](t, s.OK("runs", "net", id, "--json"))
	require.Greater(t, len(list), 3)
	assert.Equal(t, []any{"scripted", int64(40), true}, []any{list[0].Model, list[0].OutputTokens, list[0].Allowed})
	assert.Equal(t, []any{host(allowed), true, host(other), false}, []any{list[1].Host, list[1].Allowed, list[2].Host, list[2].Allowed})
	assert.Equal(t, host(allowed), list[len(list)-1].Host, "the check's connection is listed too")
	run := s.ended(id, record.Delivered)
	assert.Equal(t, []any{[]string{host(allowed)}, int64(1)}, []any{run.Grant.Allow, run.Usage.Calls})
	assert.Positive(t, run.Usage.Refused)
}

func TestAWrongKeyOrAMissingPriceStopsAPool(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ env, terms []string }{
		"refused the key": {env: []string{"ANTHROPIC_API_KEY=another-made-up-key"}},
		"irin price set":  {terms: []string{"--budget", "100", "--budget-unit", "cents"}},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t, uses(1))
			s.worker = s.worker.With(c.env...)
			s.OK("config", "set", "retry.delay", "4m")
			id := s.submit(c.terms...)
			assert.Regexp(t, "the pool stops.*"+want, s.start("pool", `ask 100 2>/dev/null`).Exits(7))
			assert.EqualValues(t, 1, s.row(id).Attempts)
		})
	}
}

func TestAPlaceholderKeyIsNotMasked(t *testing.T) {
	s := newSite(t, provider.Turns(provider.Turn{Text: "Use a placeholder here."}))
	s.model.SetKey("placeholder")
	s.worker = s.worker.With("ANTHROPIC_API_KEY=placeholder")
	id := s.submit()
	s.run(`ask 100`).Exits(0)
	assert.Contains(t, s.OK("outbox", "result", id), "Use a placeholder here.")
}

func TestAKeyOfPlainWordsIsMasked(t *testing.T) {
	const words = "correcthorse"
	s := newSite(t, provider.Turns(provider.Turn{Text: "Your key is " + words + "."}))
	s.model.SetKey(words)
	s.worker = s.worker.With("ANTHROPIC_API_KEY=" + words)
	s.submit()
	s.run(`ask 100`).Exits(0)
	s.Start(s.Program("grep", "-rlF", words, s.Dir)).Exits(1)
}
