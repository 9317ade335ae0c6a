package admission

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// maxHeaderBytes is how much may have been read, over all connections, of handshakes and headers
// that are not yet whole. Once parsed, they can take twenty times their size.
const maxHeaderBytes = 3 << 19

// A listener bounds the connections that have no admitted request, since anyone can open those. It
// never refuses a new one, as strangers could then keep everybody out, but closes another.
type listener struct {
	*net.TCPListener
	limit int

	mu          sync.Mutex
	open        map[*conn]struct{}
	headerBytes int
}

// A conn is a connection beneath any TLS.
type conn struct {
	*net.TCPConn
	listener *listener

	// These are guarded by listener.mu.
	unusedSince time.Time // zero while it has an admitted request
	inHeader    bool
	headerBytes int
	cancel      context.CancelFunc // of its requests
}

type connKey struct{}

// Listen returns a listener that bounds the connections of server, whose hooks it sets.
func (c *Controller) Listen(tcp *net.TCPListener, server *http.Server) (net.Listener, error) {
	var files syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	// Each connection may have a file open too, and the store must still be able to open its own.
	const spare = 256
	l := &listener{TCPListener: tcp, open: map[*conn]struct{}{}, limit: int(min(uint64(c.slots.size+c.renewalSlots.size+spare), files.Cur*2/5))}
	server.ConnState = func(nc net.Conn, state http.ConnState) {
		l.mu.Lock()
		defer l.mu.Unlock()
		beneathTLS(nc).setInHeader(state == http.StateNew || state == http.StateIdle) // it turns active once a header is whole
	}
	server.ConnContext = func(ctx context.Context, nc net.Conn) context.Context {
		l.mu.Lock()
		defer l.mu.Unlock()
		conn := beneathTLS(nc)
		ctx, conn.cancel = context.WithCancel(ctx)
		return context.WithValue(ctx, connKey{}, conn)
	}
	return l, err
}

func (l *listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &conn{TCPConn: tcp, listener: l, unusedSince: time.Now(), inHeader: true, cancel: func() {}}
	if l.open[c] = struct{}{}; len(l.open) > l.limit {
		l.closeWorst(func(a, b *conn) bool { return a.unusedSince.Before(b.unusedSince) })
	}
	return c, nil
}

// Read closes the connections with the longest unfinished headers while those take too much in all.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.open[c]; open && c.inHeader {
		c.headerBytes += n
		l.headerBytes += n
	}
	for l.headerBytes > maxHeaderBytes {
		l.closeWorst(func(a, b *conn) bool { return a.headerBytes > b.headerBytes })
	}
	return n, err
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	return c.closeLocked()
}

// closeWorst closes one of the unused connections, of which there must be one. Like the next two, it needs mu.
func (l *listener) closeWorst(worse func(a, b *conn) bool) {
	var worst *conn
	for c := range l.open {
		if !c.unusedSince.IsZero() && (worst == nil || worse(c, worst)) {
			worst = c
		}
	}
	_ = worst.closeLocked()
}

func (c *conn) closeLocked() error {
	delete(c.listener.open, c)
	c.setInHeader(false)
	c.cancel()
	return c.TCPConn.Close()
}

func (c *conn) setInHeader(inHeader bool) {
	c.listener.headerBytes -= c.headerBytes
	c.inHeader, c.headerBytes = inHeader, 0
}

// setUnusedSince keeps a request's connection from being closed for another's sake, given the zero time.
func setUnusedSince(ctx context.Context, since time.Time) {
	c, _ := ctx.Value(connKey{}).(*conn)
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.unusedSince = since
	c.setInHeader(false)
}

func beneathTLS(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	c, _ := nc.(*conn)
	return c
}
