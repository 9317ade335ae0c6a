package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

const (
	realKey = "sk-made-up-7Qw3Zr9Xk2Lp5Vb8Nm4T"
	plenty  = 1 << 40
)

func TestMain(m *testing.M) { testkit.OnlyLoopback(func() { m.Run() }) }

// A book is a ledger in memory, with a budget in tokens.
type book struct {
	mu           sync.Mutex
	budget, held int64
	spent        Usage
	settled      []Usage
	reserved     []Reservation
	refusals     []error // for the next reserves
	cannotSettle error
	changed      *sync.Cond
}

func (b *book) Reserve(_ context.Context, r Reservation) (int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.refusals) > 0 {
		err := b.refusals[0]
		b.refusals = b.refusals[1:]
		return 0, err
	}
	left := b.budget - b.held - b.spent.Input - b.spent.Output - r.Input
	if left < r.MinOutput {
		return 0, fmt.Errorf("%w in %d tokens", ErrNoRoom, b.budget)
	}
	r.Output = min(r.Output, left)
	b.held, b.reserved = b.held+r.Input+r.Output, append(b.reserved, r)
	return r.Output, nil
}

func (b *book) Settle(_ context.Context, r Reservation, used Usage) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held, b.spent, b.settled = b.held-r.Input-r.Output, b.spent.plus(used), append(b.settled, used)
	b.changed.Broadcast()
	return b.cannotSettle
}

// last waits until every reserve is settled, and returns the last.
func (b *book) last() (Reservation, Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.settled) < len(b.reserved) {
		b.changed.Wait()
	}
	return b.reserved[len(b.reserved)-1], b.settled[len(b.settled)-1]
}

// A rig is a gateway to all the APIs of one upstream.
type rig struct {
	*Gateway
	t        *testing.T
	book     *book
	provider *provider.Server
	client   *http.Client
}

func environment(pairs ...string) func(string) string {
	return func(name string) (value string) {
		for _, pair := range pairs {
			if v, ok := strings.CutPrefix(pair, name+"="); ok {
				value = v
			}
		}
		return value
	}
}

func scripted(t *testing.T, budget int64, script func(provider.Request) provider.Turn) *rig {
	p := &provider.Server{Key: realKey, Script: script}
	r := before(t, budget, p)
	r.provider = p
	return r
}

func before(t *testing.T, budget int64, upstream http.Handler) *rig {
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	return start(t, budget, configure(t, provider.Env(server.URL, realKey)...))
}

func configure(t *testing.T, env ...string) *Config {
	config, err := Configure([]string{"anthropic", "openai", "gemini"}, nil, environment(env...))
	require.NoError(t, err)
	return config
}

func start(t *testing.T, budget int64, config *Config) *rig {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &rig{t: t, book: &book{budget: budget}, client: &http.Client{Transport: &http.Transport{}}}
	r.book.changed = sync.NewCond(&r.book.mu)
	r.Gateway = Serve(l, config, r.book)
	t.Cleanup(func() {
		r.Close()
		assert.Zero(t, r.book.held, "every reserve is settled")
	})
	return r
}

// request returns a request with the stand-in key. Its path is sent as it is written.
func (r *rig) request(method, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.address, strings.NewReader(body))
	require.NoError(r.t, err)
	request.URL.Opaque, request.URL.RawQuery, _ = strings.Cut(path, "?")
	request.Header.Set("Authorization", "Bearer "+r.key)
	return request
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r *rig) do(request *http.Request) reply {
	response, err := r.client.Transport.RoundTrip(request)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

func (r *rig) post(path, body string) reply { return r.do(r.request(http.MethodPost, path, body)) }

const (
	messagesPath  = "/anthropic/v1/messages"
	chatPath      = "/openai/v1/chat/completions"
	responsesPath = "/openai/v1/responses"
	geminiPath    = "/gemini/v1beta/models/m:generateContent"
	geminiStream  = "/gemini/v1beta/models/m:streamGenerateContent?alt=sse"
)

// A wire is one way to call a model. Its body takes the output cap and the prompt.
type wire struct{ name, path, body string }

var wires = []wire{
	{"messages", messagesPath, `{"model":"m","max_tokens":%d,"messages":[{"role":"user","content":%q}]}`},
	{"messages stream", messagesPath, `{"model":"m","stream":true,"max_tokens":%d,"messages":[{"role":"user","content":%q}]}`},
	{"chat", chatPath, `{"model":"m","max_tokens":%d,"messages":[{"role":"user","content":%q}]}`},
	{"chat stream", chatPath, `{"model":"m","stream":true,"max_completion_tokens":%d,"messages":[{"role":"user","content":%q}]}`},
	{"responses", responsesPath, `{"model":"m","max_output_tokens":%d,"input":%q}`},
	{"responses stream", responsesPath, `{"model":"m","stream":true,"max_output_tokens":%d,"input":%q}`},
	{"gemini", geminiPath, `{"generationConfig":{"maxOutputTokens":%d},"contents":[{"parts":[{"text":%q}]}]}`},
	{"gemini stream", geminiStream, `{"generationConfig":{"maxOutputTokens":%d},"contents":[{"parts":[{"text":%q}]}]}`},
}

func (w wire) with(output int) string {
	return fmt.Sprintf(w.body, output, strings.Repeat("Mend the test. ", 20))
}

func (r *rig) call(w wire, output int) reply { return r.post(w.path, w.with(output)) }

func eachWire(t *testing.T, test func(*testing.T, wire)) {
	for _, w := range wires {
		t.Run(w.name, func(t *testing.T) { test(t, w) })
	}
}

// matchesBill closes the gateway, and compares its record and the ledger with the provider's bill.
func (r *rig) matchesBill() Record {
	r.t.Helper()
	record, bill := r.Close(), r.provider.Bill()
	assert.Equal(r.t, Usage{Input: bill.Input, CacheRead: bill.CacheRead, CacheWrite: bill.CacheWrite, Output: bill.Output}, r.book.spent)
	assert.Equal(r.t, [2]int64{bill.Input, bill.Output}, [2]int64{record.InputTokens, record.OutputTokens})
	return record
}

func (r *rig) lastRequest() provider.Request {
	requests := r.provider.Requests()
	return requests[len(requests)-1]
}
