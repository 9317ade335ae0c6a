package serve

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/serve/alertmanager"
	"github.com/irin/irin/internal/serve/mcp"
	"github.com/irin/irin/internal/serve/watch"
	"github.com/irin/irin/internal/service"
)

func (s *server) addRoutes() {
	for _, op := range client.Specs() {
		s.handle("POST "+op.Path, op.Access, service.CostOf(op).Budget, func(c *call) error { return c.serveOperation(op) })
	}
	for _, route := range watch.Routes {
		s.handle(route.Pattern, route.Access, service.CostOf(route.Op).Budget, func(c *call) error { return c.serveWatch(route) })
	}
	s.handle("POST "+alertmanager.Path, client.RaiseAlarms.Access, service.Ordinary, (*call).serveAlertmanager)
	tools := mcp.NewHTTP(s.Version)
	s.handle("/mcp", client.Workers, service.Renewals, func(c *call) error { return c.serveMCP(tools) })
	s.handle("GET /metrics", client.Auditors, service.Ordinary, s.metrics.serve)
	s.handlePublic("GET /watch/outbox/pubkey", (*call).serveWatchKey)
	s.handlePublic("GET /healthz", (*call).serveHealth)
	s.handlePublic("/", (*call).serveNoRoute)
}

func (c *call) serveOperation(op *client.Spec) error {
	request, answer := reflect.New(op.Request), reflect.New(op.Answer).Interface()
	if err := c.readRequest(request.Interface()); err != nil {
		return err
	}
	if op.Effect == client.Writes {
		key := c.r.Header.Get(client.SecretHeader)
		if len(key) < client.MinSecret || len(key) > client.MaxSecret {
			return fault.Errorf(fault.Usage, "a write needs 32 to 128 random characters in its %s header", client.SecretHeader).
				WithHint("Make them anew for each request, as `openssl rand -hex 16` does, and send the same with a repeat.")
		}
		c.service = c.service.WithIdempotencyKey(key)
		if c.minimal = prefersMinimal(c.r.Header); c.minimal {
			c.service = c.service.WithMinimalAnswers()
		}
	}
	if err := c.service.Do(c.r.Context(), op, request.Interface(), answer); err != nil {
		return err
	}
	if download, ok := reflect.TypeAssert[*client.Download](request); ok {
		content := *answer.(*io.ReadCloser) //nolint:forcetypeassert // The operation's types say so.
		defer content.Close()
		return c.send(http.StatusOK, "application/octet-stream", content, download.File.Size)
	}
	if batch, ok := answer.(*client.BatchAnswer); ok {
		c.describeFailures(batch.Results)
	}
	request.Elem().SetZero() // its memory is given up before the answer is read
	return c.reply(answer)
}

// prefersMinimal reads the header of RFC 7240, in which the first of a preference's values counts.
func prefersMinimal(header http.Header) bool {
	for _, line := range header.Values(client.PreferHeader) {
		for preference := range strings.SplitSeq(line, ",") {
			preference, _, _ = strings.Cut(preference, ";")
			if name, value, _ := strings.Cut(preference, "="); strings.EqualFold(strings.TrimSpace(name), "return") {
				return strings.Trim(value, " \t\"") == "minimal"
			}
		}
	}
	return false
}

// readRequest reads a JSON body. Only a file and a large batch are streamed.
func (c *call) readRequest(request any) error {
	switch request := request.(type) {
	case *client.Upload:
		if err := canon.Unmarshal([]byte(c.r.Header.Get(client.RequestHeader)), request); err != nil {
			return malformed(err)
		}
		if c.r.ContentLength > record.MaxEvidence {
			return record.ErrFileTooLarge
		}
		request.Content = c.body(record.MaxEvidence + 1)
		return nil
	case *client.BatchRequest:
		return c.readCalls(request)
	case *client.AppendRequest:
		if c.r.ContentLength < 0 || c.r.ContentLength > smallBatch {
			return c.readBatch(request)
		}
	}
	return c.decode(request, json.RejectUnknownMembers(true))
}

func (c *call) serveWatch(route watch.Route) error {
	answer, err := route.Serve(&watch.Request{Request: c.r, Token: c.token, Service: c.service, Decode: c.decode, ReleaseBody: c.ticket.ReleaseBody})
	switch {
	case err != nil:
		return err
	case answer == nil:
		return c.send(http.StatusNoContent, "", http.NoBody, 0)
	}
	return c.reply(answer)
}

func (c *call) serveWatchKey() error {
	var key client.Key
	err := c.lookup(func() (err error) {
		key, err = c.server.service.OwnSigner(c.r.Context())
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(watch.DescribeKey(key))
}

func (c *call) serveMCP(tools *mcp.HTTP) error {
	// The token, and the URL in the client's configuration, say what a model may reach.
	query := c.r.URL.Query()
	agent := mcp.Agent{
		Scope: client.Scope{Tenant: query.Get("tenant")}, Topic: query.Get("topic"), Worker: cmp.Or(query.Get("worker"), c.token.Name, "mcp"),
		Refused: func(refusal *fault.Error) *fault.Error {
			shown, _ := c.classify(refusal)
			return shown
		},
	}
	agent.Service, agent.Handle = c.service.Keyed()
	// Not every message comes to the store, where a revoked token would be found out.
	if err := cmp.Or(c.service.Admitted(), c.refuseBrowsers(), agent.Scope.LimitTo(c.token)); err != nil {
		return err
	}
	if c.r.Method != http.MethodPost {
		return c.wrongMethod(http.MethodPost)
	}
	data, err := c.read(maxBody)
	if err != nil {
		return err
	}
	message, rejection := mcp.Parse(data)
	if rejection != nil {
		return c.relay(rejection.Write)
	}
	if c.ticket.RenewalOnly && !message.Urgent() {
		return admission.ErrBusy
	}
	return tools.Serve(c.r, message, agent, c.token.ID+"?"+c.r.URL.RawQuery, c.relay)
}

// refuseBrowsers keeps web pages out, also one whose name has been rebound to this address. No
// page is served here, so no origin is this server's own.
func (c *call) refuseBrowsers() error {
	if c.r.Header.Get("Origin") != "" {
		return fault.Errorf(fault.Forbidden, "MCP is not served to web pages").WithHint("Use a client that sends no Origin header.")
	}
	if c.r.TLS == nil && !c.server.BehindProxy && !client.IsLoopback((&url.URL{Host: c.r.Host}).Hostname()) {
		return fault.Errorf(fault.Forbidden, "the Host header does not name this machine").WithHint("If a proxy sent it, start irind with --behind-proxy.")
	}
	return nil
}

func (c *call) serveHealth() error {
	c.cause = c.lookup(func() error {
		_, err := client.ListSettings.Do(c.r.Context(), c.server.service, client.Empty{})
		return err
	})
	if c.cause != nil {
		return fault.Errorf(fault.Unavailable, "the store cannot be served")
	}
	return c.reply(map[string]bool{"ok": true})
}

func (c *call) serveNoRoute() error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
		if _, pattern := c.server.mux.Handler(&http.Request{Method: method, Host: c.r.Host, URL: c.r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) > 0 {
		return c.wrongMethod(strings.Join(allowed, ", "))
	}
	if err := c.authenticate(); err != nil {
		return err
	}
	return fault.Errorf(fault.NotFound, "there is no such route").WithHint("Check the path, and that client and server are of one version.")
}

func (c *call) wrongMethod(allowed string) error {
	c.w.Header().Set("Allow", allowed)
	return fault.Errorf(methodNotAllowed, "the route takes only %s", allowed)
}
