package main

import (
	"crypto/tls"
	"net"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/client"
	"github.com/irin/irin/internal/cmdline"
)

func listen(c *cmdline.Call) (_ net.Listener, url string, err error) {
	host, _, err := net.SplitHostPort(c.String("listen"))
	secure := c.Given("tls-cert")
	switch {
	case err != nil:
		return nil, "", c.Usage("--listen must be like 127.0.0.1:7420")
	case secure != c.Given("tls-key"):
		return nil, "", c.Usage("--tls-cert and --tls-key go together")
	case !secure && !client.IsLoopback(host) && !c.On("behind-proxy"):
		return nil, "", api.Errorf(api.Usage, "plain HTTP beyond loopback would show tokens and handles to the network").
			WithHint("Give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS.")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: make([]tls.Certificate, 1)}
	if secure {
		if config.Certificates[0], err = tls.LoadX509KeyPair(c.String("tls-cert"), c.String("tls-key")); err != nil {
			return nil, "", api.Errorf(api.Usage, "the certificate cannot be used: %v", err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(c.Ctx, "tcp", c.String("listen"))
	switch {
	case err != nil:
		return nil, "", api.Errorf(api.IO, "%v", err).WithHint("Stop what has that address, or give another --listen.")
	case secure:
		return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}
