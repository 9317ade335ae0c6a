// Package server puts irin's operations on HTTP: its own under /v1, and the IRIN Watch outbox
// protocol under /watch/outbox. It decides who may ask; what is allowed is for the rules to say.
package server

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/ops"
)

// A Server is an [http.Handler] over a store.
type Server struct {
	// BehindProxy says that plain HTTP comes from a proxy, and so may be addressed to any name.
	BehindProxy bool

	ops     *ops.Local
	log     *slog.Logger
	mux     *http.ServeMux
	metrics *metrics
	limits

	stopping context.Context //nolint:containedctx // It ends waits, and is no request's own.
	stop     context.CancelCauseFunc
}

// New returns a server that answers 503 past maxRequests at once.
func New(local *ops.Local, log *slog.Logger, maxRequests int) *Server {
	s := &Server{
		ops: local, log: log, mux: http.NewServeMux(), metrics: newMetrics(local),
		limits: newLimits(maxRequests),
	}
	s.stopping, s.stop = context.WithCancelCause(context.Background())
	for _, r := range Routes() {
		s.handle("POST "+r.Path, r.Roles, r.serve)
	}
	s.addWatchRoutes()
	s.addMCPRoute()
	s.open("GET /healthz", s.health)
	s.handle("GET /metrics", auditors, s.metrics.serve)
	s.handle("/", everyone, func(*exchange) error {
		return api.Errorf(api.NotFound, "there is no such route").WithHint("Check the method and the path, and that client and server are of one version.")
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Drain ends the waits of long polls, so that a shutdown need not sit them out.
func (s *Server) Drain() { s.stop(api.Errorf(api.Unavailable, "the server is shutting down")) }

// open adds a route that needs no token.
func (s *Server) open(pattern string, serve func(*exchange) error) {
	route := pattern[strings.LastIndex(pattern, " ")+1:]
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		x := &exchange{server: s, w: w, r: r, route: route}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := s.within(x, serve); err != nil {
			x.fail(err)
		}
		s.metrics.observe(route, x.status, time.Since(began))
		x.record(time.Since(began))
	})
}

func (s *Server) within(x *exchange, serve func(*exchange) error) error {
	defer x.release()
	if err := x.take(s.requests); err != nil {
		return err
	}
	s.metrics.inFlight.Inc()
	defer s.metrics.inFlight.Dec()
	ctx, cancel := context.WithCancelCause(x.r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.stopping, func() { cancel(context.Cause(s.stopping)) })()
	x.r = x.r.WithContext(ctx)
	return serve(x)
}

// handle adds a route for the holders of tokens with the given roles.
func (s *Server) handle(pattern string, allowed Roles, serve func(*exchange) error) {
	s.open(pattern, func(x *exchange) (err error) {
		scheme, secret, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || secret == "" {
			return api.ErrUnauthorized
		}
		if x.ops, x.token, err = s.ops.As(strings.TrimSpace(secret)); err != nil {
			return err
		}
		if !allowed.Has(x.token.Role) {
			return api.Errorf(api.Forbidden, "a token with the role %s may not do that", x.token.Role)
		}
		return serve(x)
	})
}

func (s *Server) health(x *exchange) error {
	if _, err := s.ops.Settings(x.r.Context(), api.Empty{}); err != nil || s.stopping.Err() != nil {
		x.cause = err
		return api.Errorf(api.Unavailable, "the store cannot be served")
	}
	return x.reply(struct {
		OK bool `json:"ok"`
	}{true})
}
