package gateway

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
)

// limit returns a listener that has at most n connections open, and leaves the rest in the kernel's queue.
func limit(ctx context.Context, l net.Listener, n int64) net.Listener {
	return &limitedListener{Listener: l, ctx: ctx, places: semaphore.NewWeighted(n)}
}

type limitedListener struct {
	net.Listener
	ctx    context.Context
	places *semaphore.Weighted
}

func (l *limitedListener) Accept() (net.Conn, error) {
	if err := l.places.Acquire(l.ctx, 1); err != nil {
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { l.places.Release(1) })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &limitedConn{conn, release}, nil
}

type limitedConn struct {
	net.Conn
	release func()
}

func (c *limitedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (c *limitedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite tells the other end that nothing more will come, and goes on listening.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
