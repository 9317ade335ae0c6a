package mcp

import (
	"bytes"
	"context"
	"errors"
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
	takes sync.Map // a set of *waitingTake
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
	return &HTTP{handler: handler}
}

var errCancelled = fault.Errorf(fault.Unavailable, "the call was cancelled")

// Serve answers an agent's request, whose body has been read as m, with what it writes inside respond.
// A client can cancel only the calls that were made under the same name.
func (h *HTTP) Serve(r *http.Request, m *Message, agent Agent, client string, respond func(func(http.ResponseWriter)) error) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	switch {
	case m.tool == "take":
		take := &waitingTake{client, m.id, cancel}
		h.takes.Store(take, nil)
		defer h.takes.Delete(take)
	case m.cancels.IsValid():
		for key := range h.takes.Range {
			if take, _ := key.(*waitingTake); take.id == m.cancels && take.client == client {
				take.cancel(errCancelled)
			}
		}
	}
	runs := trackRuns(&agent)
	r = r.WithContext(withAgent(ctx, &agent))
	r.Body = io.NopCloser(bytes.NewReader(m.data))
	var ended error // looked at before the answer is sent, since a client may hang up once it has that
	err := respond(func(w http.ResponseWriter) {
		h.handler.ServeHTTP(w, r)
		ended = context.Cause(ctx)
	})
	if err != nil || errors.Is(ended, errCancelled) || errors.Is(ended, context.Canceled) {
		err = errors.Join(err, runs.giveBack(ctx))
	}
	return err
}
