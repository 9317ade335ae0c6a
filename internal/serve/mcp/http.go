package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/irin/irin/internal/fault"
)

// HTTP serves the tools over Streamable HTTP, with no sessions: each request stands alone. Who may
// ask, from where and with how large a body is for its caller to decide.
type HTTP struct {
	handler http.Handler

	// With no sessions, the SDK cannot find the call that a cancellation names.
	mu    sync.Mutex
	takes map[*waitingTake]struct{}
}

// A waitingTake is known by its client and its ID. Agents that share a token and a URL may use the same ID.
type waitingTake struct {
	client string
	id     jsonrpc.ID
	cancel context.CancelCauseFunc
}

// NewHTTP returns an [HTTP] that tells its clients the given version of irind.
func NewHTTP(version string) *HTTP {
	server := newServer(version)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: -1,
		DisableLocalhostProtection: true, // it would refuse a proxy on the same machine
	})
	return &HTTP{handler: handler, takes: map[*waitingTake]struct{}{}}
}

// Serve answers an agent's request, whose body has been read as m. A client can cancel only the
// calls that were made under the same name.
func (h *HTTP) Serve(w http.ResponseWriter, r *http.Request, m *Message, agent *Agent, client string) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	switch {
	case m.tool == "take":
		defer h.track(&waitingTake{client, m.id, cancel})()
	case m.cancels.IsValid():
		h.cancel(client, m.cancels)
	}
	r = r.WithContext(withAgent(ctx, agent))
	r.Body = io.NopCloser(bytes.NewReader(m.data))
	h.handler.ServeHTTP(w, r)
}

func (h *HTTP) track(take *waitingTake) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.takes[take] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.takes, take)
	}
}

func (h *HTTP) cancel(client string, id jsonrpc.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for take := range h.takes {
		if take.id == id && take.client == client {
			take.cancel(fault.Errorf(fault.Unavailable, "the call was cancelled"))
		}
	}
}
