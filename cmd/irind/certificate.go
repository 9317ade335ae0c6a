package main

import (
	"crypto/tls"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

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
