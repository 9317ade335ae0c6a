package postgres_test

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A cut is where a proxy drops a connection: before the first bytes that hold this text.
type cut string

const (
	beforeCommit cut = `"sig":"`    // a sealed line, on its way to the database
	afterCommit  cut = "COMMIT\x00" // the database's word that it has committed
)

// A proxy passes each TCP connection to the next of its targets that answers.
type proxy struct {
	address string

	mu      sync.Mutex
	targets []string
	turn    int

	armed atomic.Pointer[cut]
}

func newProxy(t *testing.T, targets ...string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().String(), targets: targets}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far := p.dial(); far == nil {
				_ = near.Close()
			} else {
				go p.pass(near, far, beforeCommit)
				go p.pass(far, near, afterCommit)
			}
		}
	}()
	return p
}

func (p *proxy) retarget(targets ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets = targets
}

func (p *proxy) dial() net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.targets {
		p.turn++
		if conn, err := net.Dial("tcp", p.targets[p.turn%len(p.targets)]); err == nil {
			return conn
		}
	}
	return nil
}

// arm has the proxy make one cut, and sprung reports whether it has.
func (p *proxy) arm(at cut)   { p.armed.Store(&at) }
func (p *proxy) sprung() bool { return p.armed.Load() == nil }

func (p *proxy) pass(from, to net.Conn, watch cut) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		at := p.armed.Load()
		if err != nil || at != nil && *at == watch && bytes.Contains(buffer[:n], []byte(watch)) && p.armed.CompareAndSwap(at, nil) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
