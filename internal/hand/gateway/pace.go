package gateway

import (
	"context"
	"net"
	"time"
)

// A provider's connection is read at most so many times in a period. A model's usual pace is far below
// that. In a burst, waking for each event would cost more than all else that the gateway does.
const (
	readsInPeriod = 8
	readPeriod    = time.Millisecond
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func paced(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn}, nil
	}
}

// A pacedConn lets a burst of small packets gather in the kernel. It has one reader at a time.
type pacedConn struct {
	net.Conn
	periodEnd time.Time
	reads     int
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.reads >= readsInPeriod {
		time.Sleep(time.Until(c.periodEnd))
	}
	n, err := c.Conn.Read(p)
	if now := time.Now(); now.After(c.periodEnd) {
		c.periodEnd, c.reads = now.Add(readPeriod), 0
	}
	if n < len(p) { // A full read shows that more is waiting already.
		c.reads++
	}
	return n, err
}
