package main

import (
	"crypto/tls"
	"net"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/client"
	"github.com/irin/irin/internal/cmdline"
)

// An endpoint is a listener, and the URL that reaches it.
type endpoint struct {
	net.Listener
	url string
}

// listen opens the address of --listen, with TLS if the flags give it.
func listen(c *cmdline.Call) (endpoint, error) {
	host, _, err := net.SplitHostPort(c.String("listen"))
	secure := c.Given("tls-cert")
	switch {
	case err != nil:
		return endpoint{}, c.Usage("--listen must be like 127.0.0.1:7420")
	case secure != c.Given("tls-key"):
		return endpoint{}, c.Usage("--tls-cert and --tls-key go together")
	case !secure && !client.IsLoopback(host) && !c.On("behind-proxy"):
		return endpoint{}, api.Errorf(api.Usage, "plain HTTP beyond loopback would show tokens and handles to the network").
			WithHint("Give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS.")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: make([]tls.Certificate, 1)}
	if secure {
		if config.Certificates[0], err = tls.LoadX509KeyPair(c.String("tls-cert"), c.String("tls-key")); err != nil {
			return endpoint{}, api.Errorf(api.Usage, "the certificate cannot be used: %v", err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(c.Ctx, "tcp", c.String("listen"))
	switch {
	case err != nil:
		return endpoint{}, api.Errorf(api.IO, "%v", err).WithHint("Stop what has that address, or give another --listen.")
	case secure:
		return endpoint{tls.NewListener(listener, config), "https://" + listener.Addr().String()}, nil
	}
	return endpoint{listener, "http://" + listener.Addr().String()}, nil
}
