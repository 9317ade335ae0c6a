package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irin/irin/client"
)

const (
	httpPort = 80
	// tlsHandshake is the first byte of a TLS connection.
	tlsHandshake = 22
	maxHello     = 128 << 10
)

// serveProxy serves CONNECT, and a plain request for an http URL.
func (g *Gateway) serveProxy(w http.ResponseWriter, r *http.Request) {
	entry := client.NetEntry{AtMS: time.Now().UnixMilli(), Kind: connectionKind, Host: r.URL.Host}
	target, ok := parseEndpoint(r.URL.Host, httpPort)
	if ok {
		entry.Host = target.String()
	}
	listed := ok && g.config.allow.has(target)
	credentials := r.Header["Proxy-Authorization"]
	_, password, _ := (&http.Request{Header: http.Header{"Authorization": credentials}}).BasicAuth()

	var conn net.Conn
	var err error
	switch {
	case !g.isKey(password):
		w.Header().Set("Proxy-Authenticate", `Basic realm="irin"`)
		w.Header().Set("Connection", "close")
		if listed && credentials == nil { // git and Java wait to be asked.
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		err = refuse(http.StatusProxyAuthRequired, "it lacks this run's password for the proxy")
	case !listed:
		err = refuse(http.StatusForbidden, "no --allow names this host and port")
	case r.Method != http.MethodConnect && r.URL.Scheme != "http":
		err = refuse(http.StatusForbidden, "the proxy takes only CONNECT and http URLs")
	default:
		conn, err = g.config.connect(r.Context(), target)
	}
	defer func() { g.log.add(entry, false) }()
	if refused, ok := errors.AsType[*refusal](err); ok {
		entry.Status, entry.Reason = refused.status, refused.reason
		http.Error(w, "irin refused this connection: "+refused.reason, refused.status)
		return
	} else if err != nil {
		entry.Allowed, entry.Status, entry.Reason = true, http.StatusBadGateway, err.Error()
		http.Error(w, "irin could not connect: "+err.Error(), entry.Status)
		return
	}

	far := &countedConn{Conn: conn}
	defer func() {
		_ = far.Close()
		entry.BytesSent, entry.BytesReceived = far.sent.Load(), far.received.Load()
	}()
	entry.Allowed = true
	if r.Method != http.MethodConnect {
		forwardPlain(w, r, far)
	} else if err := g.tunnel(w, target, far); err != nil {
		entry.Allowed, entry.Reason = false, err.Error()
	}
}

// forwardPlain sends one request over a connection. Its Host header is that of its URL, whatever the hand sent.
func forwardPlain(w http.ResponseWriter, r *http.Request, far net.Conn) {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return far, nil },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		},
		FlushInterval: -1,
		ErrorLog:      silent(),
	}
	if r.ContentLength != 0 {
		// A host may answer before it has the whole body. The hand's connection is then of no further use.
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
	}
	proxy.ServeHTTP(w, r)
}

// tunnel joins the hand to a host. Its error is why the hand's first bytes were refused.
func (g *Gateway) tunnel(w http.ResponseWriter, target endpoint, far *countedConn) error {
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	hangUp := func() { _, _ = near.Close(), far.Close() }
	defer hangUp()
	defer context.AfterFunc(g.open, hangUp)()
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n") // The copies notice a failure.

	// In some protocols the server speaks first.
	var down sync.WaitGroup
	defer down.Wait()
	down.Go(func() {
		if _, err := io.Copy(near, far); err != nil {
			hangUp()
		}
		_ = closeWrite(near)
	})
	start, refusal := checkStart(near, buffered.Reader, target)
	if refusal != nil {
		hangUp()
		return refusal
	}
	if _, err := io.Copy(far, io.MultiReader(bytes.NewReader(start), buffered.Reader)); err != nil {
		hangUp()
	}
	_ = closeWrite(far.Conn)
	return nil
}

// checkStart makes sure that TLS asks for the host that was allowed, since one address may serve many.
// It returns the bytes that it took.
func checkStart(near net.Conn, from *bufio.Reader, target endpoint) ([]byte, error) {
	first, _ := from.Peek(1)
	if len(first) == 0 || first[0] != tlsHandshake && target.port != httpsPort {
		return nil, nil
	}
	var taken bytes.Buffer
	var hello *tls.ClientHelloInfo
	_ = tls.Server(eavesdropper{near, io.TeeReader(io.LimitReader(from, maxHello), &taken)}, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = h
			return nil, io.EOF // The hello is all that is wanted.
		},
	}).Handshake()
	if hello == nil {
		return nil, errors.New("it does not begin with a TLS hello")
	}
	_, notAddress := netip.ParseAddr(target.host)
	if name := hello.ServerName; strings.ToLower(name) != target.host && (name != "" || notAddress != nil) {
		return nil, fmt.Errorf("its TLS hello names another server, %q", name)
	}
	return taken.Bytes(), nil
}

// An eavesdropper lets crypto/tls read a hello without answering it.
type eavesdropper struct {
	net.Conn
	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

type countedConn struct {
	net.Conn
	sent, received atomic.Int64
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p))) // beforehand, since the answer may be over before this returns
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n - len(p)))
	return n, err
}
