package mcp

import (
	"bytes"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// HTTP serves the tools over Streamable HTTP, with no sessions: each request stands alone. Who may
// ask, from where and with how large a body is for its caller to decide.
type HTTP struct{ handler http.Handler }

// NewHTTP returns an [HTTP].
func NewHTTP() HTTP {
	server := newServer()
	return HTTP{sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: -1,
		DisableLocalhostProtection: true, // it would refuse a proxy on the same machine
	})}
}

// Serve answers an agent's request, whose body has been read as message.
func (h HTTP) Serve(w http.ResponseWriter, r *http.Request, message []byte, agent *Agent) {
	r = r.WithContext(withAgent(r.Context(), agent))
	r.Body = io.NopCloser(bytes.NewReader(message))
	h.handler.ServeHTTP(w, r)
}
