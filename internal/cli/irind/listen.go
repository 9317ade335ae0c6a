package irind

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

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
