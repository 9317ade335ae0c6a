// Package server_test holds the real irind, on loopback, to what docs/server.md says of it.
package server_test

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// A site is a store for the tenant acme, its server, and a token of each role.
type site struct {
	*testkit.Shell
	*testkit.Server
	t                                             *testing.T
	producer, worker, sentinel, auditor, operator string
	batches                                       bool // send puts each request that it can into a batch
}

// frozen is a test store whose clock stands still, so that no lease lapses however slow the machine.
func frozen(t *testing.T) *testkit.Shell {
	t.Helper()
	sh := testkit.NewShell(t).With("IRIN_NOW=2027-01-02T09:00:00Z")
	sh.OK("init", "--test", "--tenant", "acme")
	return sh
}

func newSite(t *testing.T, flags ...string) *site {
	t.Helper()
	sh := frozen(t)
	return siteOf(t, sh, sh.Serve(flags...))
}

func siteOf(t *testing.T, sh *testkit.Shell, server *testkit.Server) *site {
	t.Helper()
	s := &site{Shell: sh, Server: server, t: t}
	s.producer, s.worker, s.auditor, s.operator = s.Token("producer"), s.Token("worker"), s.Token("auditor"), s.Token("operator")
	s.sentinel = s.Token("sentinel")
	return s
}

// restart stops the server cleanly, runs meanwhile, and starts another.
func (s *site) restart(meanwhile func()) {
	s.t.Helper()
	require.Zero(s.t, s.Stop(syscall.SIGTERM))
	meanwhile()
	s.Server = s.Serve()
}

func (s *site) chain() string {
	data, err := os.ReadFile(s.Path(chain.ChainFile))
	require.NoError(s.t, err)
	return string(data)
}

// order stages a directive with a local command, and returns its ID.
func (s *site) order(name string, flags ...string) string {
	s.t.Helper()
	args := append([]string{"submit", "--json", "--job", "Check " + name, "--subject", "host-3", "--in-response-to", name}, flags...)
	return testkit.One[client.Row](s.t, s.OK(args...)).ID.String()
}

// signed returns a directive that is not yet staged.
func (s *site) signed(name string, terms ...string) client.Input {
	s.t.Helper()
	proposal := s.OK("propose", "--job", "Check "+name, "--subject", "host-3", "--in-response-to", name)
	result := s.Pipe(proposal, append([]string{"sign"}, terms...)...)
	require.Zero(s.t, result.Status, result.Stderr)
	return client.Input{Directive: []byte(strings.TrimSpace(result.Stdout))}
}

func (s *site) row(id string) client.Row {
	s.t.Helper()
	return testkit.One[client.Row](s.t, s.OK("outbox", "show", id, "--json"))
}

func (s *site) revoke(token string) { s.OK("token", "revoke", chain.Sum([]byte(token)).String()) }

func dial(t *testing.T, url, token string) client.Conn {
	t.Helper()
	c, err := client.New(url, token, "")
	require.NoError(t, err)
	return c
}

// must unwraps an answer: must(f())(t).
func must[T any](answer T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return answer
	}
}

type request struct {
	method, path string
	header       http.Header
	body         string
}

func newSecret() string { return rand.Text() + rand.Text() }

func get(path string) request {
	return request{method: http.MethodGet, path: path, header: http.Header{}}
}

func post(path, body string) request {
	return request{method: http.MethodPost, path: path, body: body, header: http.Header{client.SecretHeader: {newSecret()}}}
}

func (r request) with(name, value string) request {
	r.header = r.header.Clone()
	if r.header.Set(name, value); value == "" {
		r.header.Del(name)
	}
	return r
}

func (r request) as(token string) request { return r.with("Authorization", "Bearer "+token) }

// json returns the request's JSON, which for an upload is in a header.
func (r request) json() string { return cmp.Or(r.header.Get(client.RequestHeader), r.body) }

func (r request) withJSON(text string) request {
	if r.header.Get(client.RequestHeader) != "" {
		return r.with(client.RequestHeader, text)
	}
	r.body = text
	return r
}

type reply struct {
	status int
	header http.Header
	body   string
}

// outcome is the status, and the code of a failure: "404 not_found".
func (r reply) outcome() string {
	var problem client.Problem
	if r.status >= http.StatusBadRequest {
		_ = json.Unmarshal([]byte(r.body), &problem)
	}
	return strings.TrimSpace(fmt.Sprint(r.status, " ", problem.Code))
}

// send makes a request, and holds the exchange to the OpenAPI document. Any goroutine may call it.
func (s *site) send(r request) reply {
	s.t.Helper()
	if s.batches {
		if answer, ok := s.sendInBatch(r); ok {
			return answer
		}
	}
	answer, err := r.sendTo(s.URL)
	assert.NoError(s.t, err, "%s %s", r.method, r.path)
	return answer
}

// web has a transport of its own. Any httptest server that closes also closes the default one's idle
// connections, and a connection is idle just before an answer with no body is handed over.
var web = &http.Client{Transport: new(http.Transport)}

func (r request) sendTo(url string) (reply, error) {
	req, err := http.NewRequest(r.method, url+r.path, strings.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	req.Header = r.header.Clone()
	response, err := web.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	answer := reply{status: response.StatusCode, header: response.Header, body: string(body)}
	return answer, cmp.Or(err, checkAnswer(req, answer))
}

// begin sends a request without waiting for its answer.
func (s *site) begin(r request) <-chan reply {
	answer := make(chan reply, 1)
	go func() { answer <- s.send(r) }()
	return answer
}

// awaitRequests returns once the server has n requests under way, besides the one that asks.
func (s *site) awaitRequests(n int) {
	s.t.Helper()
	testkit.Await(s.t, "requests to arrive", func() bool { return s.hasRequests(n) })
}

func (s *site) hasRequests(n int) bool {
	return strings.Contains(s.send(get("/metrics").as(s.auditor)).body, fmt.Sprintf("\nirin_requests_in_flight %d\n", n+1))
}

// proxy returns the URL of a server that has relay answer each request, one at a time. If relay
// gives no status, the connection is cut.
func proxy(t *testing.T, relay func(request) reply) string {
	t.Helper()
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		_, _ = body.ReadFrom(r.Body)
		turn.Lock()
		defer turn.Unlock()
		answer := relay(request{method: r.Method, path: r.URL.Path, header: r.Header, body: body.String()})
		if answer.status == 0 {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), answer.header)
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
