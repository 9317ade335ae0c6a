package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/cmdline"
	"github.com/irin/irin/internal/ops"
	"github.com/irin/irin/internal/server"
	"github.com/irin/irin/internal/store"
)

// shutdownTime lets the longest request finish: an ack whose gate takes its whole minute.
const shutdownTime = 80 * time.Second

var serveCommand = &command{
	Name:    "serve",
	Summary: "serve the store, beside any local commands on it",
	About: `Clients need a token from ` + "`irin token create`" + `. It listens beyond loopback only with TLS, or with
--behind-proxy. Once it listens it prints its URL; SIGTERM or Ctrl-C lets requests finish.`,
	Example: `irind serve
irind serve --listen :7420 --tls-cert cert.pem --tls-key key.pem`,
	Flags: []flag{
		{Name: "listen", Default: "127.0.0.1:7420", Usage: "listen on `ADDRESS`"},
		{Name: "tls-cert", Usage: "serve TLS with the certificate chain in `PEM`"},
		{Name: "tls-key", Usage: "and the private key in `PEM`"},
		{Name: "behind-proxy", Kind: cmdline.Switch, Usage: "a proxy ends TLS, so allow plain HTTP beyond loopback"},
		{
			Name: "max-requests", Kind: cmdline.Number, Default: "1024",
			Usage: "answer 503 past `N` requests at once, long polls included",
		},
		postgresFlag,
		{Name: "verbose", Kind: cmdline.Switch, Usage: "log the requests that succeed too"},
	},
	Run: runServe,
}

func runServe(c *cmdline.Call) error {
	if n := c.Number("max-requests"); n < 1 || n > 1<<20 {
		return api.Errorf(api.OutOfRange, "--max-requests must be 1 to %d", 1<<20)
	}
	listener, err := listen(c)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Serve has, if it was reached
	log := logger(c)
	if c.String("postgres") != "" {
		return withMirror(c, log, func(ctx context.Context, st *store.Store) error {
			return serveStore(ctx, c, st, listener, log)
		})
	}
	st, err := openStore(c)
	if err != nil {
		return err
	}
	if store.IsMirror(st.Dir) {
		return store.ErrMirror(st.Dir).WithHint("Serve it with --postgres URL, or use another of its servers with --server URL.")
	}
	return serveStore(c.Ctx, c, st, listener, log)
}

func serveStore(ctx context.Context, c *cmdline.Call, st *store.Store, listener endpoint, log *slog.Logger) error {
	// A store that cannot be served, or whose key is unsafe, is named now and not at the first request.
	if err := st.Update(func(*store.Tx) error { return nil }); err != nil {
		return err
	}
	handler := server.New(ops.New(st), log, int(c.Number("max-requests")))
	handler.BehindProxy = c.On("behind-proxy")
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends it at once
	log.Info("listening", "url", listener.url, "log_id", st.LogID, "test_store", st.Test)
	c.Printf("%s", listener.url)
	if err := c.Out.Flush(); err != nil {
		return err
	}
	return serve(ctx, listener, handler, log)
}

func serve(ctx context.Context, listener net.Listener, handler *server.Server, log *slog.Logger) error {
	// The live heap is a few megabytes, so the collector would run every few dozen requests. These
	// bytes are never touched. Unlike a higher GOGC, they do not multiply what a large batch takes.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	// Routes set their own deadlines. ReadTimeout is for a body that no route reads, as when it is refused.
	httpServer := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: server.BodyTime,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info("shutting down")
	handler.Drain()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	return httpServer.Shutdown(ctx)
}

func logger(c *cmdline.Call) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if c.On("verbose") {
		options.Level = slog.LevelDebug
	}
	if c.On("json") {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
