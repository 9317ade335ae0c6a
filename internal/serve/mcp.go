package serve

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/mcp"
	"github.com/irin/irin/internal/service"
)

func (s *Server) addMCPRoute() {
	tools := mcp.NewHTTP(s.Version)
	s.handle("/mcp", client.Workers, service.Renewals, func(x *exchange) error {
		// Not every message comes to the store, where a revoked token would be found out.
		if err := cmp.Or(x.ops.Admitted(), x.refuseBrowsers()); err != nil {
			return err
		}
		agent, err := x.agent()
		if err != nil {
			return err
		}
		if x.r.Method != http.MethodPost {
			return x.wrongMethod(http.MethodPost)
		}
		data, err := x.read()
		if err != nil {
			return err
		}
		message, rejection := mcp.Parse(data)
		if rejection != nil {
			return x.reject(rejection)
		}
		if !message.Urgent() && x.place.pool == s.reserved {
			return errBusy
		}
		return x.relay(func(w http.ResponseWriter) { tools.Serve(w, x.r, message, agent, x.token.ID+"?"+x.r.URL.RawQuery) })
	})
}

func (x *exchange) reject(rejection *mcp.Rejection) error {
	status := http.StatusBadRequest
	if rejection.TooLarge {
		status = http.StatusRequestEntityTooLarge
	}
	return x.relay(func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.MarshalWrite(w, rejection) // relay has its error
	})
}

// refuseBrowsers keeps web pages out, also one whose name has been rebound to this address. No
// page is served here, so no origin is this server's own.
func (x *exchange) refuseBrowsers() error {
	if x.r.Header.Get("Origin") != "" {
		return fault.Errorf(fault.Forbidden, "MCP is not served to web pages").WithHint("Use a client that sends no Origin header.")
	}
	if x.r.TLS == nil && !x.server.BehindProxy && !client.IsLoopback((&url.URL{Host: x.r.Host}).Hostname()) {
		return fault.Errorf(fault.Forbidden, "the Host header does not name this machine").WithHint("If a proxy sent it, start irind with --behind-proxy.")
	}
	return nil
}

// agent returns what the token, and the URL in the client's configuration, let a model reach.
func (x *exchange) agent() (*mcp.Agent, error) {
	query := x.r.URL.Query()
	agent := &mcp.Agent{
		Scope: client.Scope{Tenant: query.Get("tenant")}, Topic: query.Get("topic"), Worker: cmp.Or(query.Get("worker"), x.token.Name, "mcp"),
		Refused: func(refusal *fault.Error) {
			if x.code = refusal.Code; statusOf(refusal.Code) == http.StatusInternalServerError {
				x.cause = refusal
			}
		},
	}
	agent.Service, agent.Handle = x.ops.Keyed()
	return agent, agent.Scope.LimitTo(x.token)
}
