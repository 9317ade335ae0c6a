package mcp_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

const (
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	longTake  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"take","arguments":{"wait_seconds":50}}}`
)

// A request is one that the SDK's client would not make. By default it lists the tools.
type request struct{ method, path, token, host, origin, body string }

func (r request) send(ctx context.Context, server *testkit.Server) (status int, body string) {
	req, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, "POST"), server.URL+cmp.Or(r.path, "/mcp"), strings.NewReader(cmp.Or(r.body, listTools)))
	if err != nil {
		return 0, err.Error()
	}
	req.Host = cmp.Or(r.host, req.Host)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Expect": {"100-continue"}}
	if r.origin != "" {
		req.Header.Set("Origin", r.origin)
	}
	response, err := bearer(r.token).RoundTrip(req)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func TestWhoMayAsk(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server, worker := sh.Serve("--verbose"), sh.Token("worker")
	for name, c := range map[string]struct {
		request
		status int
		says   string
	}{
		"a worker":        {request{token: worker}, 200, "hand_in"},
		"an operator":     {request{token: sh.Token("operator")}, 200, "hand_in"},
		"by localhost":    {request{token: worker, host: "localhost:7420"}, 200, "hand_in"},
		"no token":        {request{}, 401, "unauthorized"},
		"a made-up token": {request{token: "irin_00"}, 401, "unauthorized"},
		"a producer":      {request{token: sh.Token("producer")}, 403, "forbidden"},
		"an auditor":      {request{token: sh.Token("auditor")}, 403, "forbidden"},
		"another tenant":  {request{token: worker, path: "/mcp?tenant=other"}, 403, "tenant_scope_mismatch"},
		"a web page":      {request{token: worker, origin: "https://page.example"}, 403, "web pages"},
		"a rebound page":  {request{token: worker, origin: "http://page.example", host: "page.example"}, 403, "web pages"},
		"a foreign host":  {request{token: worker, host: "page.example"}, 403, "Host header"},
		"a stream":        {request{token: worker, method: "GET"}, 405, ""},
		"a batch":         {request{token: worker, body: " [" + longTake + "]"}, 400, "one message"},
		"a repeated key":  {request{token: worker, body: `{"id":1,"id":2}`}, 400, "-32700"},
		"a crowded body":  {request{token: worker, body: `{"params":[` + strings.Repeat("{},", 5000) + `{}]}`}, 413, "JSON tokens"},
		"no message":      {request{token: worker, body: `{}`}, 400, ""},
		"a large body":    {request{token: worker, body: listTools + strings.Repeat(" ", 8<<20)}, 413, "too_large"},
	} {
		status, body := c.send(t.Context(), server)
		assert.Equal(t, c.status, status, name)
		assert.Contains(t, body, c.says, name)
	}
	assert.Contains(t, server.Log(), "route=/mcp status=200")
	assert.NotContains(t, server.Log(), worker)

	proxied := sh.Serve("--behind-proxy")
	status, _ := request{token: worker, host: "irin.example"}.send(t.Context(), proxied)
	assert.Equal(t, http.StatusOK, status)
	status, _ = request{token: worker, host: "irin.example", origin: "https://irin.example"}.send(t.Context(), proxied)
	assert.Equal(t, http.StatusForbidden, status)
}

func TestATokenReachesOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	url := sh.Serve().URL + "/mcp"
	id := submit(sh, "--topic", "research")
	assert.False(t, overHTTP(t, url+"?topic=research", sh.Token("worker", "--tenant", "other")).ok("take", args{}).Taken)
	owner := overHTTP(t, url+"?topic=research", sh.Token("worker", "--name", "reviewer"))
	run := owner.take()
	assert.Equal(t, "reviewer", show(sh, id).Run.Worker)
	for token, code := range map[string]fault.Code{
		sh.Token("worker"): fault.InvalidHandle, sh.Token("operator"): fault.InvalidHandle, sh.Token("worker", "--tenant", "other"): fault.NotFound,
	} {
		other := overHTTP(t, url, token)
		other.refused(code, "say", args{Run: run})
		other.refused(code, "read_document", args{Run: run, Name: "plan"})
		other.refused(code, "give_back", args{Run: run, Reason: "mine"})
		other.refused(code, "hand_in", args{Run: run, Report: "mine", Artifacts: []artifact{{"a", "b"}}})
	}
	owner.ok("hand_in", args{Run: run, Report: "done"})
}

func TestAnyServerGoesOnWithARunWhileItsLeaseLasts(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStoreAt(t, "2027-01-02T12:00:00Z")
	token := sh.Token("worker")
	at := func(clock string) agent {
		return overHTTP(t, sh.With("IRIN_NOW=2027-01-02T"+clock+"Z").Serve().URL+"/mcp", token)
	}
	submit(sh)
	run := at("12:00:00").take()
	assert.Equal(t, "2027-01-02T12:09:00Z", at("12:04:00").ok("say", args{Run: run}).Lease.Until)
	at("12:08:00").ok("read_document", args{Run: run, Name: "plan"})
	at("12:09:01").refused(fault.InvalidHandle, "say", args{Run: run})
}

// awaitWaiter returns once the server has one request besides the one that asks.
func awaitWaiter(t *testing.T, server *testkit.Server, auditor string) {
	t.Helper()
	testkit.Await(t, "requests in flight", func() bool {
		_, body := request{method: "GET", path: "/metrics", token: auditor}.send(t.Context(), server)
		return strings.Contains(body, "irin_requests_in_flight 2\n")
	})
}

func TestRevokingATokenEndsEvenItsWait(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server, token := sh.Serve(), sh.Token("worker", "--name", "agent")
	a := overHTTP(t, server.URL+"/mcp", token)
	waiting := a.startWaiting()
	awaitWaiter(t, server, sh.Token("auditor"))
	sh.OK("token", "revoke", "agent")
	id := submit(sh)
	assert.Regexp(t, "(?i)unauthorized", (<-waiting).words)
	status, _ := request{token: token}.send(t.Context(), server)
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Zero(t, show(sh, id).Attempts)
}

func TestAWaitHoldsASlotUntilItsClientGoes(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server, token := sh.Serve("--max-requests", "1"), sh.Token("worker")
	answers := func(want int) func() bool {
		return func() bool { status, _ := request{token: token}.send(t.Context(), server); return status == want }
	}
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		for ctx.Err() == nil { // it may itself find the slot taken
			request{token: token, body: longTake}.send(ctx, server)
		}
	}()
	testkit.Await(t, "a 503", answers(http.StatusServiceUnavailable))
	leave()
	testkit.Await(t, "the slot", answers(http.StatusOK))
	assert.Zero(t, show(sh, submit(sh)).Attempts)
}

func TestWaitsLeaveRoomForOtherCalls(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server := sh.Serve("--max-requests", "2") // of which one may wait
	a := overHTTP(t, server.URL+"/mcp", sh.Token("worker"))
	first, second := a.startWaiting(), a.startWaiting()
	var refused result
	select {
	case refused = <-first:
	case refused = <-second:
	}
	assert.Regexp(t, "(?i)unavailable", refused.words)
	testkit.Await(t, "room", func() bool { r, err := a.try("take", args{}); return err == nil && !r.failed })
	server.Stop(syscall.SIGTERM)
}

func TestShutdownAnswersAWait(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server := sh.Serve()
	waiting := overHTTP(t, server.URL+"/mcp", sh.Token("worker")).startWaiting()
	awaitWaiter(t, server, sh.Token("auditor"))
	require.Zero(t, server.Stop(syscall.SIGTERM))
	assert.Contains(t, (<-waiting).words, "unavailable: the server is shutting down")
}
