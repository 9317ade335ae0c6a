// Package mcp_test drives irind's MCP tools with the SDK's own client.
package mcp_test

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

// An agent is a connected client.
type agent struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, transport sdk.Transport, protocol string) agent {
	t.Helper()
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(context.WithoutCancel(t.Context()), transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return agent{session, t}
}

func irindMCP(sh *testkit.Shell, flags ...string) *exec.Cmd {
	return sh.Program(filepath.Join(sh.Bin, "irind"), append([]string{"mcp"}, flags...)...)
}

func overStdio(t *testing.T, sh *testkit.Shell, flags ...string) agent {
	t.Helper()
	return connect(t, &sdk.CommandTransport{Command: irindMCP(sh, flags...)}, "")
}

// bearer is an HTTP transport that shows a token.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func endpoint(url, token string) sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1}
}

func overHTTP(t *testing.T, url, token string) agent {
	t.Helper()
	return connect(t, endpoint(url, token), "")
}

// everyWay runs a test for each way to reach a store, each with a store of its own.
func everyWay(t *testing.T, test func(*testing.T, *testkit.Shell, agent)) {
	t.Parallel()
	for name, reach := range map[string]func(*testing.T, *testkit.Shell) agent{
		"stdio": func(t *testing.T, sh *testkit.Shell) agent { return overStdio(t, sh) },
		"stdio to a server": func(t *testing.T, sh *testkit.Shell) agent {
			return overStdio(t, sh.Serve().Client(sh.Token("worker")), "--key", sh.Path("keys", "signer.pub"))
		},
		"http": func(t *testing.T, sh *testkit.Shell) agent {
			return overHTTP(t, sh.Serve().URL+"/mcp", sh.Token("worker"))
		},
		"http with a handshake": func(t *testing.T, sh *testkit.Shell) agent {
			return connect(t, endpoint(sh.Serve().URL+"/mcp", sh.Token("worker")), "2025-06-18")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := testkit.NewStoreAt(t, "2027-01-02T12:00:00Z")
			test(t, sh, reach(t, sh))
			sh.OK("chain", "verify")
		})
	}
}

// args are the arguments of any tool.
type args struct {
	Run          string     `json:"run,omitzero"`
	WaitSeconds  int        `json:"wait_seconds,omitzero"`
	DelaySeconds int        `json:"delay_seconds,omitzero"`
	Estimate     int        `json:"estimate,omitzero"`
	Spent        int        `json:"spent,omitzero"`
	AddSpent     int        `json:"add_spent,omitzero"`
	Amount       int        `json:"amount,omitzero"`
	Text         string     `json:"text,omitzero"`
	Name         string     `json:"name,omitzero"`
	Verb         string     `json:"verb,omitzero"`
	Shelf        string     `json:"shelf,omitzero"`
	Reason       string     `json:"reason,omitzero"`
	Report       string     `json:"report,omitzero"`
	Artifacts    []artifact `json:"artifacts,omitzero"`
	Tenant       string     `json:"tenant,omitzero"` // of none
}

type artifact struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A result is the answer of any tool.
type result struct {
	Taken    bool    `json:"taken"`
	Order    string  `json:"order"`
	Standing *result `json:"standing"`
	Run      string  `json:"run"`
	Status   string  `json:"status"`
	Text     string  `json:"text"`
	Lease    struct {
		Until       string `json:"until"`
		SecondsLeft int    `json:"seconds_left"`
	} `json:"lease"`
	Budget budget `json:"budget"`

	words, structured string
	failed            bool
}

type budget struct {
	Accepted int `json:"accepted"`
	Spent    int `json:"spent"`
	More     int `json:"more_to_accept"`
}

func (a agent) try(tool string, in args) (r result, err error) {
	answer, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: in})
	if err != nil {
		return r, err
	}
	for _, content := range answer.Content {
		if text, ok := content.(*sdk.TextContent); ok {
			r.words += text.Text
		}
	}
	structured, err := json.Marshal(answer.StructuredContent)
	if r.structured, r.failed = string(structured), answer.IsError; err != nil || r.failed {
		return r, err
	}
	return r, json.Unmarshal(structured, &r)
}

// startWaiting calls take with the longest wait, and sends its result, or its error in words.
func (a agent) startWaiting() <-chan result {
	done := make(chan result, 1)
	go func() {
		r, err := a.try("take", args{WaitSeconds: 50})
		if err != nil {
			r = result{words: err.Error(), failed: true}
		}
		done <- r
	}()
	return done
}

func (a agent) ok(tool string, in args) result {
	a.t.Helper()
	r, err := a.try(tool, in)
	require.NoError(a.t, err)
	require.False(a.t, r.failed, "%s: %s", tool, r.words)
	return r
}

// refused requires a tool error with a code and a remedy, and returns its words.
func (a agent) refused(code fault.Code, tool string, in args) string {
	a.t.Helper()
	r, err := a.try(tool, in)
	require.NoError(a.t, err)
	assert.True(a.t, r.failed, "%s: %s", tool, r.words)
	assert.Regexp(a.t, "^"+code+": .+\n.+", r.words, tool)
	return r.words
}

// take requires work, and returns its run.
func (a agent) take() string {
	a.t.Helper()
	r := a.ok("take", args{})
	require.True(a.t, r.Taken)
	return r.Standing.Run
}

func submit(sh *testkit.Shell, flags ...string) string {
	sh.T.Helper()
	if !strings.Contains(strings.Join(flags, " "), "--job") {
		flags = append(flags, "--job", "Check the disk")
	}
	return testkit.One[client.Row](sh.T, sh.OK(append([]string{"submit", "--json", "--subject", "host-3"}, flags...)...)).ID.String()
}

func show(sh *testkit.Shell, id string) client.Row {
	sh.T.Helper()
	return testkit.One[client.Row](sh.T, sh.OK("outbox", "show", "--json", id))
}
