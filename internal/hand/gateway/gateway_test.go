package gateway

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestConfigureNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ api, env, want string }{
		{"anthropic", "OPENAI_API_KEY=k", "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN is not set"},
		{"openai", "OPENAI_ORG_ID=o", "OPENAI_API_KEY is not set"},
		{"gemini", "GEMINI_API_KEY=\r", "GEMINI_API_KEY is not set"},
		{"claude", "", `anthropic, openai or gemini, not "claude"`},
		{"openai", "OPENAI_API_KEY=hunter2\x1b", "OPENAI_API_KEY has a character"},
		{"openai", "OPENAI_API_KEY=k OPENAI_BASE_URL=localhost:8080", "OPENAI_BASE_URL must be a URL"},
		{"openai", "OPENAI_API_KEY=k OPENAI_BASE_URL=https://me:hunter2@x.test", "OPENAI_BASE_URL must be a URL"},
	} {
		_, err := Configure([]string{c.api}, nil, environment(strings.Split(c.env, " ")...))
		require.ErrorContains(t, err, c.want)
		assert.True(t, fault.Is(err, fault.Usage))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheUpstreamIsAsTheEnvironmentSays(t *testing.T) {
	p := &provider.Server{Key: realKey, Script: provider.Turns()}
	server := httptest.NewServer(http.StripPrefix("/team", p))
	defer server.Close()
	config, err := Configure([]string{"anthropic", "anthropic"}, nil,
		environment("ANTHROPIC_AUTH_TOKEN="+realKey+"\r\n", "ANTHROPIC_BASE_URL="+server.URL+"/team/", "OPENAI_API_KEY="+realKey))
	require.NoError(t, err)
	r := start(t, plenty, config)
	assert.Equal(t, []string{"ANTHROPIC_BASE_URL=http://" + r.address + "/anthropic", "ANTHROPIC_API_KEY=" + r.key}, r.Env())
	assert.Equal(t, []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, config.Withheld())
	require.Equal(t, http.StatusOK, r.call(wires[0], 9).status)
	assert.Equal(t, "Bearer "+realKey, p.Requests()[0].Header.Get("Authorization"))
	assert.Contains(t, r.call(wires[2], 9).body, "granted no API")
}

func TestTroubleNamesItsCause(t *testing.T) {
	var status atomic.Int64
	p := &provider.Server{Key: realKey, Script: func(provider.Request) provider.Turn { return provider.Turn{Status: int(status.Load())} }}
	server := httptest.NewServer(p)
	defer server.Close()

	wrong := start(t, plenty, configure(t, provider.Env(server.URL, "sk-mistyped-0123456789")...))
	for i, variable := range map[int]string{0: "ANTHROPIC_API_KEY", 2: "OPENAI_API_KEY", 6: "GEMINI_API_KEY"} {
		assert.NotContains(t, wrong.call(wires[i], 9).body, "mistyped")
		assert.Equal(t, WrongKey, wrong.Trouble().Cause)
		assert.Contains(t, wrong.Trouble().Message, "refused the key in "+variable)
	}

	r := start(t, plenty, configure(t, provider.Env(server.URL, realKey)...))
	status.Store(529)
	r.call(wires[0], 9)
	assert.Equal(t, &Failure{ProviderDown, "the anthropic API at " + server.Listener.Addr().String() + " failed with status 529"}, r.Trouble())
	status.Store(0)
	r.call(wires[0], 9)
	assert.Nil(t, r.Trouble(), "it has recovered")

	down := start(t, plenty, configure(t, provider.Env("http://127.0.0.1:1", realKey)...))
	got := down.call(wires[0], 9)
	assert.Equal(t, http.StatusBadGateway, got.status)
	assert.Contains(t, got.body, "connection refused")
	assert.Equal(t, ProviderDown, down.Trouble().Cause)
	_, used := down.book.last()
	assert.Zero(t, used, "a call that was never sent costs nothing")
	assert.Nil(t, down.Err())
}

func TestAnAnswerThatCannotBeMaskedIsNotPassedOn(t *testing.T) {
	r := before(t, plenty, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		fmt.Fprint(w, "squeezed")
	}))
	got := r.call(wires[0], 9)
	assert.Equal(t, http.StatusBadGateway, got.status)
	assert.NotContains(t, got.body, "squeezed")
	_, used := r.book.last()
	assert.True(t, used.AtReserve)
}

func TestTheListIsBoundedAndItsSumsExact(t *testing.T) {
	r := scripted(t, plenty, provider.Turns())
	const n = 3000
	for i := range n {
		name := fmt.Sprint(i, "\xff", r.key, strings.Repeat("x", 200))
		r.log.add(client.NetEntry{Kind: callKind, Allowed: true, Model: name, InputTokens: 2, OutputTokens: 3}, true)
		r.log.add(client.NetEntry{Kind: connectionKind, Allowed: true, Host: name, BytesSent: 5}, false)
		r.log.add(client.NetEntry{Kind: connectionKind, Host: name}, false)
		r.log.add(client.NetEntry{Kind: connectionKind, Host: "again.test"}, false)
	}
	record := r.Close()
	assert.Len(t, record.Entries, maxCallEntries+maxConnectionEntries+maxRefusalEntries+3)
	var sum client.NetEntry
	for _, e := range record.Entries {
		sum.Count, sum.InputTokens, sum.BytesSent = sum.Count+max(1, e.Count), sum.InputTokens+e.InputTokens, sum.BytesSent+e.BytesSent
		require.LessOrEqual(t, len([]rune(e.Host+e.Model)), maxName)
		require.NotContains(t, e.Host+e.Model, r.key)
		if e.Host == "again.test" {
			assert.EqualValues(t, n, e.Count)
		}
	}
	assert.Equal(t, client.NetEntry{Count: 4 * n, InputTokens: 2 * n, BytesSent: 5 * n}, sum)
	record.Entries = nil
	assert.Equal(t, Record{Calls: n, InputTokens: 2 * n, OutputTokens: 3 * n, Refused: 2 * n}, record)
}

func TestConnectionsPastTheLimitWait(t *testing.T) {
	r := scripted(t, plenty, provider.Turns())
	idle := make([]net.Conn, maxConnections)
	for i := range idle {
		conn, err := net.Dial("tcp", r.address)
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		idle[i] = conn
	}
	done := make(chan reply)
	go func() { done <- r.call(wires[0], 9) }()
	select {
	case <-done:
		t.Fatal("one too many was served")
	case <-time.After(50 * time.Millisecond):
	}
	require.NoError(t, idle[0].Close())
	assert.Equal(t, http.StatusOK, (<-done).status)
}
