package server

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/client"
	"github.com/irin/irin/internal/mcp"
)

func (s *Server) addMCPRoute() {
	tools := mcp.NewHTTP()
	s.handle("/mcp", workers, func(x *exchange) error {
		// Not every message comes to the store, where a revoked token would be found out.
		if err := cmp.Or(x.ops.Admitted(), x.refuseBrowsers()); err != nil {
			return err
		}
		agent, err := x.agent()
		if err != nil {
			return err
		}
		var message jsontext.Value
		if err := x.decode(&message, maxBody); err != nil {
			return err
		}
		if err := checkMessage(message); err != nil {
			return err
		}
		tools.Serve(mcpAnswer{x.w, x}, x.r, message, agent)
		return nil
	})
}

// maxMCPTokens is many times what the largest call needs: a hand_in with all its artifacts.
const maxMCPTokens = 10_000

// checkMessage refuses what would cost more than one request may. The SDK runs a batch's calls all
// at once, and makes a map of each "{}" before it looks at a schema.
func checkMessage(message jsontext.Value) error {
	if message.Kind() == '[' {
		return api.Errorf(api.Usage, "a JSON-RPC batch is not served").WithHint("Send one message a request.")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message))
	for range maxMCPTokens {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // The end: its syntax has been checked.
		}
	}
	return api.Errorf(api.TooLarge, "the message has %d JSON tokens or more", maxMCPTokens)
}

// refuseBrowsers keeps web pages out, also one whose name has been rebound to this address. No
// page is served here, so no origin is this server's own.
func (x *exchange) refuseBrowsers() error {
	if x.r.Header.Get("Origin") != "" {
		return api.Errorf(api.Forbidden, "MCP is not served to web pages").WithHint("Use a client that sends no Origin header.")
	}
	if x.r.TLS == nil && !x.server.BehindProxy && !client.IsLoopback((&url.URL{Host: x.r.Host}).Hostname()) {
		return api.Errorf(api.Forbidden, "the Host header does not name this machine").WithHint("If a proxy sent it, start irind with --behind-proxy.")
	}
	return nil
}

// agent returns what the token, and the URL in the client's configuration, let a model reach.
func (x *exchange) agent() (*mcp.Agent, error) {
	query := x.r.URL.Query()
	agent := &mcp.Agent{
		Scope: api.Scope{Tenant: query.Get("tenant")}, Topic: query.Get("topic"), Worker: cmp.Or(query.Get("worker"), x.token.Name, "mcp"),
		Refused: func(refusal *api.Error) {
			if x.code = refusal.Code; statusOf(refusal.Code) == http.StatusInternalServerError {
				x.cause = refusal
			}
		},
	}
	keyed, handle := x.ops.Keyed()
	agent.Service, agent.Handle = mcpService{keyed, x}, handle
	return agent, x.confine(&agent.Scope)
}

// An mcpService counts a waiting claim among the server's long polls.
type mcpService struct {
	api.Service
	x *exchange
}

func (s mcpService) Claim(ctx context.Context, req api.ClaimRequest) (api.Entries, error) {
	if err := s.x.admit(&req); err != nil {
		return api.Entries{}, err
	}
	return s.Service.Claim(ctx, req)
}

// An mcpAnswer gives what the SDK writes the time limit and the log line of any other answer.
type mcpAnswer struct {
	http.ResponseWriter
	x *exchange
}

func (w mcpAnswer) WriteHeader(status int) {
	if w.x.status == 0 {
		w.x.start(status, "", BodyTime)
	}
}

func (w mcpAnswer) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.ResponseWriter.Write(data)
}
