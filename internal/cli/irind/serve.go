package irind

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/postgres"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/service"
)

var (
	listenFlag       = &cmdline.String{Name: "listen", Default: "127.0.0.1:7420", Usage: "listen on `ADDRESS`"}
	tlsCertFlag      = &cmdline.String{Name: "tls-cert", Usage: "serve TLS with the certificate chain in `PEM`"}
	tlsKeyFlag       = &cmdline.String{Name: "tls-key", Usage: "the certificate's private key is in `PEM`"}
	behindProxyFlag  = &cmdline.Switch{Name: "behind-proxy", Usage: "a proxy ends TLS, so allow plain HTTP beyond loopback"}
	maxRequestsFlag  = &cmdline.Number{Name: "max-requests", Default: admission.DefaultMaxRequests, Usage: "answer 503 past `N` requests at once, long polls included"}
	witnessEveryFlag = &cmdline.Duration{Name: "witness-interval", Default: time.Minute, Positive: true, Usage: "with --policy, have a checkpoint cosigned every `D`"}
	verboseFlag      = &cmdline.Switch{Name: "verbose", Usage: "log the requests that succeed too"}
	postgresFlag     = &cmdline.String{Name: "postgres", Env: "IRIN_POSTGRES", Usage: "the `URL` of the database that holds the log; one with a password belongs in the variable"}
)

var serveCommand = &cmdline.Command{
	Use:     "serve",
	Summary: "serve the store over HTTP, while local commands keep working",
	About: `Clients need a token from ` + "`irin token create`" + `. It listens beyond loopback only with TLS, or with
--behind-proxy. Once it listens it prints its URL; SIGTERM or Ctrl-C lets requests finish.
SIGHUP reads the certificate again.`,
	Example: `irind serve
irind serve --policy witnesses.policy
irind serve --listen :7420 --tls-cert cert.pem --tls-key key.pem`,
	Flags: []cmdline.Flag{
		listenFlag, tlsCertFlag, tlsKeyFlag, behindProxyFlag, maxRequestsFlag, postgresFlag, verboseFlag,
		backend.PolicyFlag, witnessEveryFlag, backend.WitnessTimeoutFlag,
	},
	Run: runServe,
}

func runServe(c *cmdline.Call) error {
	if n := maxRequestsFlag.Value(); n < 1 || n > 1<<20 {
		return fault.Errorf(fault.OutOfRange, "--max-requests must be 1 to %d", 1<<20)
	}
	listener, err := listen(c)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Serve has, if it was reached
	log := logger()
	reloadOnHangup(listener.certificate, log)
	if postgresFlag.Value() != "" {
		return withMirror(c, log, func(ctx context.Context, st *store.Store) error {
			return serveStore(ctx, c, st, listener, log)
		})
	}
	st, err := backend.Open(serverOptions(log))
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
	if err := st.Update(func(*store.Tx) error { return nil }); sshagent.Failed(err) {
		log.Warn("only reading works until ssh-agent signs", "cause", err, "hint", fault.Classify(err).Hint)
	} else if err != nil {
		return err
	}
	config := serve.Config{
		Log: log, Version: cmdline.Version(), MaxRequests: int(maxRequestsFlag.Value()), BehindProxy: behindProxyFlag.Value(),
	}
	local := service.New(st)
	var err error
	if config.Witnessing, err = witnessing(c, local); err != nil {
		return err
	}
	endings := []os.Signal{syscall.SIGTERM}
	if !signal.Ignored(os.Interrupt) { // as it is in a script's background job
		endings = append(endings, os.Interrupt)
	}
	ctx, stop := signal.NotifyContext(ctx, endings...)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends it at once
	log.Info("listening", "url", listener.url, "log_id", st.Identity().LogID, "test_store", st.Test)
	c.Printf("%s", listener.url)
	if err := c.Out.Flush(); err != nil {
		return err
	}
	return serve.Serve(ctx, local, config, listener.TCPListener, listener.certificate.config())
}

// witnessing returns nil unless there is a policy.
func witnessing(c *cmdline.Call, local *service.Local) (*serve.Witnessing, error) {
	switch policy, err := backend.Policy(); {
	case err != nil:
		return nil, err
	case policy != nil:
		return serve.NewWitnessing(local, policy, witnessEveryFlag.Value(), backend.WitnessTimeoutFlag.Value())
	case witnessEveryFlag.IsSet() || backend.WitnessTimeoutFlag.IsSet():
		return nil, c.Usage("--witness-interval and --witness-timeout go with --policy")
	}
	return nil, nil
}

func logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if verboseFlag.Value() {
		options.Level = slog.LevelDebug
	}
	if cmdline.JSONFlag.Value() {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func serverOptions(log *slog.Logger) store.Options {
	o := options(log)
	o.LongLived = true
	return o
}

// withMirror runs serve on a mirror that keeps up with the database, and ends it if the mirror halts.
func withMirror(c *cmdline.Call, log *slog.Logger, serve func(context.Context, *store.Store) error) error {
	dir, err := backend.Dir()
	if err != nil {
		return err
	}
	mirror, err := postgres.Open(c.Ctx, postgresFlag.Value(), dir, serverOptions(log), log)
	if err != nil {
		return err
	}
	defer func() { _ = mirror.Close() }() // all that was answered is flushed
	ctx, stop := context.WithCancel(c.Ctx)
	halted := make(chan error, 1)
	go func() {
		halted <- mirror.Follow(ctx)
		stop()
	}()
	err = serve(ctx, mirror.Store)
	stop()
	if halt := <-halted; halt != nil {
		return halt
	}
	return err
}

// An endpoint is a listener, and the URL that reaches it.
type endpoint struct {
	*net.TCPListener
	url         string
	certificate *certificate // nil for plain HTTP
}

// listen opens the address of --listen, with TLS if the flags give it.
func listen(c *cmdline.Call) (endpoint, error) {
	host, _, err := net.SplitHostPort(listenFlag.Value())
	secure := tlsCertFlag.IsSet()
	switch {
	case err != nil:
		return endpoint{}, c.Usage("--listen must be like 127.0.0.1:7420")
	case secure != tlsKeyFlag.IsSet():
		return endpoint{}, c.Usage("--tls-cert and --tls-key go together")
	case !secure && !client.IsLoopback(host) && !behindProxyFlag.Value():
		return endpoint{}, fault.Errorf(fault.Usage, "plain HTTP beyond loopback would show tokens and handles to the network").
			WithHint("Give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS.")
	}
	e, scheme := endpoint{}, "http://"
	if secure {
		e.certificate, scheme = &certificate{chainFile: tlsCertFlag.Value(), keyFile: tlsKeyFlag.Value()}, "https://"
		if err := e.certificate.load(); err != nil {
			return e, fault.Errorf(fault.Usage, "the certificate cannot be used: %v", err)
		}
	}
	address, err := net.ResolveTCPAddr("tcp", listenFlag.Value())
	if err == nil {
		e.TCPListener, err = net.ListenTCP("tcp", address)
	}
	if err != nil {
		return e, fault.Errorf(fault.IO, "%v", err).WithHint("Stop what has that address, or give another --listen.")
	}
	e.url = scheme + e.Addr().String()
	return e, nil
}

// A certificate is the server's, as its files last held it.
type certificate struct {
	chainFile, keyFile string
	current            atomic.Pointer[tls.Certificate]
}

func (c *certificate) load() error {
	loaded, err := tls.LoadX509KeyPair(c.chainFile, c.keyFile)
	if err == nil {
		c.current.Store(&loaded)
	}
	return err
}

// config returns nil if there is no certificate.
func (c *certificate) config() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	}
}

// reloadOnHangup has SIGHUP read the certificate again, if there is one, and never end the process.
func reloadOnHangup(c *certificate, log *slog.Logger) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			if c == nil {
				log.Info("SIGHUP: there is no certificate to reload")
			} else if err := c.load(); err != nil {
				log.Error("the certificate was not reloaded, and the old one stays in use", "cause", err)
			} else {
				log.Info("reloaded the certificate")
			}
		}
	}()
}
