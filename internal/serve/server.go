// Package serve puts irin's operations on HTTP: its own under /v1, and the IRIN Watch outbox
// protocol under /watch/outbox. It decides who may ask; what is allowed is for the rules to say.
package serve

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// shutdownTime lets the longest request finish: an ack whose gate takes its whole minute.
const shutdownTime = 80 * time.Second

// Config is what the operator chooses about a server.
type Config struct {
	Log *slog.Logger
	// Version is irind's own, which MCP clients are told.
	Version string
	// MaxRequests is how many requests are served at once. Further ones get 503.
	MaxRequests int
	// BehindProxy says that plain HTTP comes from a proxy, and so may be addressed to any name.
	BehindProxy bool
}

// A Server serves a store.
type Server struct {
	Config
	ops     *service.Local
	mux     *http.ServeMux
	metrics *metrics
	holders *holders
	conns   conns
	pools

	stopping context.Context //nolint:containedctx // It ends waits, and is no request's own.
	stop     context.CancelCauseFunc
}

// New returns a server of the store behind local.
func New(local *service.Local, config Config) *Server {
	s := &Server{
		Config: config, ops: local, mux: http.NewServeMux(), metrics: newMetrics(local),
		holders: newHolders(), pools: newPools(int64(config.MaxRequests)),
	}
	s.stopping, s.stop = context.WithCancelCause(context.Background())
	s.addOperations()
	s.addWatchRoutes()
	s.addMCPRoute()
	s.open("GET /healthz", s.health)
	s.handle("GET /metrics", client.Auditors, service.Ordinary, s.metrics.serve)
	s.open("/", s.noRoute)
	return s
}

// Serve answers requests until ctx ends, and then lets those under way finish. secure is nil for plain HTTP.
func (s *Server) Serve(ctx context.Context, tcp *net.TCPListener, secure *tls.Config) error {
	// The live heap is a few megabytes, so the collector would run every few dozen requests. These
	// bytes are never touched. Unlike a higher GOGC, they do not multiply what a large batch takes.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	limitHeap(int(s.places.size))
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	// Each connection may have a file open too, and the store must still be able to open its own.
	const spareConns = 256
	s.conns.limit = int(min(uint64(s.places.size+s.reserved.size+spareConns), files.Cur*2/5))
	var accepted net.Listener = listener{tcp, &s.conns}
	if secure != nil {
		accepted = tls.NewListener(accepted, secure)
	}
	// One request to a connection is what bounds the connections' memory, so there is no HTTP/2.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	httpServer := &http.Server{
		Handler: s.mux, Protocols: &protocols, ConnState: s.conns.noteState, ConnContext: s.conns.withConn,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		WriteTimeout: stallTime, DisableGeneralOptionsHandler: true,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	serving, served := context.WithCancel(context.WithoutCancel(ctx))
	defer served()
	go s.holders.endRevoked(serving, s.ops)
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(accepted) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.Log.Info("shutting down")
	s.stop(fault.Errorf(fault.Unavailable, "the server is shutting down")) // so that it need not sit out the long polls
	ctx, cancel := context.WithTimeout(serving, shutdownTime)
	defer cancel()
	return httpServer.Shutdown(ctx)
}

// open adds a route that needs no token. Its requests take no place, and so always find room.
func (s *Server) open(pattern string, serve func(*exchange) error) {
	route := pattern[strings.LastIndex(pattern, " ")+1:]
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		s.metrics.inFlight.Inc()
		defer s.metrics.inFlight.Dec()
		x := &exchange{server: s, w: w, r: r, route: route, connected: r.Context(), bodyRead: r.ContentLength == 0}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if dropManyHeaders(r) {
			x.start(http.StatusRequestHeaderFieldsTooLarge, "")
		} else if err := serve(x); err != nil {
			x.fail(err)
		}
		s.metrics.observe(route, x.status, time.Since(began))
		x.record(time.Since(began))
	})
}

// handle adds a route for the holders of tokens with the given roles.
func (s *Server) handle(pattern string, access client.Access, budget service.Budget, serve func(*exchange) error) {
	s.open(pattern, func(x *exchange) error {
		if err := x.authenticate(); err != nil {
			return err
		}
		// The operation checks this too, but a body that will be refused is not worth reading.
		if err := access.CheckRole(x.token); err != nil {
			return err
		}
		return x.admitted(budget, serve)
	})
}

func (x *exchange) authenticate() error {
	scheme, secret, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return client.ErrUnauthorized
	}
	secret = strings.TrimSpace(secret)
	identify := func() (err error) {
		x.ops, x.token, err = x.server.ops.As(secret)
		return err
	}
	if x.server.ops.Knows(secret) {
		return identify()
	}
	return x.lookUp(identify)
}

// noRoute answers what no pattern matches.
func (s *Server) noRoute(x *exchange) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, Host: x.r.Host, URL: x.r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) > 0 {
		return x.wrongMethod(strings.Join(allowed, ", "))
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	return fault.Errorf(fault.NotFound, "there is no such route").WithHint("Check the path, and that client and server are of one version.")
}

func (x *exchange) wrongMethod(allowed string) error {
	x.w.Header().Set("Allow", allowed)
	return fault.Errorf(methodNotAllowed, "the route takes only %s", allowed)
}

func (s *Server) health(x *exchange) error {
	err := x.lookUp(func() error {
		_, err := client.ListSettings.Do(x.r.Context(), s.ops, client.Empty{})
		return err
	})
	if err != nil || s.stopping.Err() != nil {
		x.cause = err
		return fault.Errorf(fault.Unavailable, "the store cannot be served")
	}
	return x.reply(struct {
		OK bool `json:"ok"`
	}{true})
}
