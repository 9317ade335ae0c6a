// Package serve puts irin's operations on HTTP: its own under /v1, the IRIN Watch outbox protocol
// (package watch) under /watch/outbox, and MCP (package mcp) at /mcp.
//
// Start at [Serve] and server.handle. A request's token is looked up, package admission gives it a slot and
// memory, its body is read, and the service authorises it and carries it out. Bodies and answers move
// through spools and under deadlines, so a slow client holds none of the memory that others queue for.
package serve

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/serve/admission"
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
	// Witnessing, if set, has checkpoints cosigned for as long as the server runs.
	Witnessing *Witnessing
}

type server struct {
	Config
	service   *service.Local
	mux       *http.ServeMux
	metrics   *metrics
	admission *admission.Controller
}

// Serve answers requests until ctx ends, and then lets those under way finish. secure is nil for plain HTTP.
func Serve(ctx context.Context, local *service.Local, config Config, tcp *net.TCPListener, secure *tls.Config) error {
	s := &server{config, local, http.NewServeMux(), newMetrics(local, config.Witnessing), admission.New(ctx, int64(config.MaxRequests))}
	s.addRoutes()
	// The live heap is a few megabytes, so the collector would run every few dozen requests. These
	// bytes are never touched. Unlike a higher GOGC, they do not multiply what a large batch takes.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	// One request to a connection is what bounds the connections' memory, so there is no HTTP/2.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	httpServer := &http.Server{
		Handler: s.mux, Protocols: &protocols, DisableGeneralOptionsHandler: true, MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, WriteTimeout: stallTime,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	listener, err := s.admission.Listen(tcp, httpServer)
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	serving, served := context.WithCancel(context.WithoutCancel(ctx))
	defer served()
	go s.admission.EndRevoked(serving, s.service)
	if s.Witnessing != nil {
		collecting, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { s.Witnessing.run(collecting, s.Log) })
		defer running.Wait()
		defer stop()
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.Log.Info("shutting down")
	ctx, cancel := context.WithTimeout(serving, shutdownTime)
	defer cancel()
	return httpServer.Shutdown(ctx)
}

// handlePublic adds a route that needs no token. Its requests take no slot, and so are never crowded out.
func (s *server) handlePublic(pattern string, serve func(*call) error) {
	route := pattern[strings.LastIndex(pattern, " ")+1:]
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		s.metrics.inFlight.Inc()
		defer s.metrics.inFlight.Dec()
		c := &call{
			server: s, w: w, r: r, deadlines: http.NewResponseController(w), ticket: new(admission.Ticket),
			connected: r.Context(), bodyRead: r.ContentLength == 0,
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if dropManyHeaders(r) {
			c.writeHeader(http.StatusRequestHeaderFieldsTooLarge, "")
		} else if err := serve(c); err != nil {
			c.fail(err)
		}
		s.metrics.requests.WithLabelValues(route, strconv.Itoa(c.status)).Inc()
		s.metrics.seconds.WithLabelValues(route).Observe(time.Since(began).Seconds())
		c.log(route, time.Since(began))
	})
}

// handle adds a route for the tokens that access allows.
func (s *server) handle(pattern string, access client.Access, budget service.Budget, serve func(*call) error) {
	s.handlePublic(pattern, func(c *call) error {
		if err := c.authenticate(); err != nil {
			return err
		}
		// The service checks this too, but a body that will be refused is not worth reading.
		if err := access.CheckRole(c.token); err != nil {
			return err
		}
		ctx, ticket, err := s.admission.Admit(c.r.Context(), c.token, c.service, budget, func() {
			_ = c.deadlines.SetReadDeadline(time.Now())
			_ = c.deadlines.SetWriteDeadline(time.Now())
		})
		if err != nil {
			return err
		}
		defer ticket.Close()
		c.r, c.ticket, c.service = c.r.WithContext(ctx), ticket, c.service.WithMemory(ticket)
		return serve(c)
	})
}

func (c *call) authenticate() error {
	scheme, secret, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return client.ErrUnauthorized
	}
	secret = strings.TrimSpace(secret)
	identify := func() (err error) {
		c.service, c.token, err = c.server.service.As(secret)
		return err
	}
	if c.server.service.Knows(secret) {
		return identify()
	}
	return c.lookup(identify)
}

// dropManyHeaders reports whether a request has too many headers to be kept, and frees them if so.
func dropManyHeaders(r *http.Request) bool {
	const maxHeaders = 100 // many times what a client and its proxies send
	n := len(r.Trailer)
	for _, values := range r.Header {
		n += len(values)
	}
	if n > maxHeaders {
		r.Header, r.Trailer = http.Header{}, nil
	}
	return n > maxHeaders
}

type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	inFlight prometheus.Gauge
}

func newMetrics(local *service.Local, witnessing *Witnessing) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "irin_requests_total", Help: "Requests that were answered.",
		}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "irin_request_seconds", Help: "Time to answer, waits included.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
		}, []string{"route"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{Name: "irin_requests_in_flight", Help: "Requests under way or waiting."}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.seconds, m.inFlight, storeCollector{local},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if witnessing != nil {
		registry.MustRegister(witnessing)
	}
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) serve(c *call) error {
	if err := c.ticket.Admit(c.r.Context(), service.Cost{Base: 8 << 20}, client.Traits{}); err != nil {
		return err
	}
	return c.relay(func(w http.ResponseWriter) { m.handler.ServeHTTP(w, c.r) })
}

// storeCollector reads the store at each scrape. It sums over tenants, who may be many.
type storeCollector struct{ service *service.Local }

var (
	recordsDesc    = prometheus.NewDesc("irin_chain_records", "Records on the chain.", nil, nil)
	directivesDesc = prometheus.NewDesc("irin_directives", "Directives of all tenants.", []string{"status"}, nil)
	inboxDesc      = prometheus.NewDesc("irin_inbox_items", "Items that wait for a person in the inbox.", []string{"kind"}, nil)
)

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	out <- recordsDesc
	out <- directivesDesc
	out <- inboxDesc
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	records, counts, err := c.service.Totals(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(recordsDesc, err)
		return
	}
	out <- prometheus.MustNewConstMetric(recordsDesc, prometheus.GaugeValue, float64(records))
	for _, status := range record.Statuses() {
		out <- prometheus.MustNewConstMetric(directivesDesc, prometheus.GaugeValue, float64(*counts.Of(status)), string(status))
	}
	open, err := c.service.InboxTotals()
	if err != nil {
		out <- prometheus.NewInvalidMetric(inboxDesc, err)
		return
	}
	for _, kind := range record.Concerns() {
		out <- prometheus.MustNewConstMetric(inboxDesc, prometheus.GaugeValue, float64(*open.Of(kind)), string(kind))
	}
}
