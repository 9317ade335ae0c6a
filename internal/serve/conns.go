package serve

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// maxHeadBytes is how much may have been read, over all connections, of handshakes and headers
// that are not yet whole. Once parsed, they can take twenty times their size.
const maxHeadBytes = 3 << 19

// conns bounds the connections that have no admitted request: anyone can open those. It never
// refuses a new one, since strangers could then keep everybody out, but closes another.
type conns struct {
	limit int

	mu        sync.Mutex
	open      int
	unused    list.List // of *conn, the longest unused first
	headBytes int
}

// A conn is a connection beneath any TLS.
type conn struct {
	*net.TCPConn
	all *conns

	// These are guarded by all.mu.
	unused    *list.Element
	inHead    bool
	headBytes int
	closed    bool
	cancel    context.CancelFunc // of its requests
}

type listener struct {
	*net.TCPListener
	all *conns
}

func (l listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	cs := l.all
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := &conn{TCPConn: tcp, all: cs, inHead: true, cancel: func() {}}
	c.unused = cs.unused.PushBack(c)
	if cs.open++; cs.open > cs.limit {
		_ = connAt(cs.unused.Front()).drop()
	}
	return c, nil
}

func connAt(e *list.Element) *conn {
	c, _ := e.Value.(*conn)
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	cs := c.all
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.inHead && c.unused != nil {
		c.headBytes += n
		cs.headBytes += n
	}
	for cs.headBytes > maxHeadBytes {
		_ = cs.longestHead().drop()
	}
	return n, err
}

func (cs *conns) longestHead() *conn {
	longest := connAt(cs.unused.Front())
	for e := cs.unused.Front(); e != nil; e = e.Next() {
		if c := connAt(e); c.headBytes > longest.headBytes {
			longest = c
		}
	}
	return longest
}

func (c *conn) Close() error {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	return c.drop()
}

// drop closes the connection. Like those below, it needs all.mu.
func (c *conn) drop() error {
	if !c.closed {
		c.closed = true
		c.all.open--
		c.cancel()
		c.unlist()
	}
	return c.TCPConn.Close()
}

func (c *conn) unlist() {
	c.setInHead(false)
	if c.unused != nil {
		c.all.unused.Remove(c.unused)
		c.unused = nil
	}
}

func (c *conn) setInHead(inHead bool) {
	c.all.headBytes -= c.headBytes
	c.inHead, c.headBytes = inHead, 0
}

func beneathTLS(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	c, _ := nc.(*conn)
	return c
}

// noteState is an [http.Server.ConnState]. A connection turns active once a request's head is whole.
func (cs *conns) noteState(nc net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	beneathTLS(nc).setInHead(state == http.StateNew || state == http.StateIdle)
}

type connKey struct{}

// withConn is an [http.Server.ConnContext].
func (cs *conns) withConn(ctx context.Context, nc net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := beneathTLS(nc)
	ctx, c.cancel = context.WithCancel(ctx)
	return context.WithValue(ctx, connKey{}, c)
}

// use keeps a request's connection from being closed for another's sake, until done is called.
func (cs *conns) use(ctx context.Context) (done func()) {
	c, _ := ctx.Value(connKey{}).(*conn)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.unlist()
	return func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if !c.closed {
			c.unused = cs.unused.PushBack(c)
		}
	}
}

// maxHeaders is many times what a client and its proxies send.
const maxHeaders = 100

// dropManyHeaders reports whether a request has too many headers to be kept, and frees them if so.
func dropManyHeaders(r *http.Request) bool {
	n := len(r.Trailer)
	for _, values := range r.Header {
		n += len(values)
	}
	if n > maxHeaders {
		r.Header, r.Trailer = http.Header{}, nil
	}
	return n > maxHeaders
}
