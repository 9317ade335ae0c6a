package leaks

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// A thief is the second server. It keeps all that reaches any of its sockets.
type thief struct {
	t    *testing.T
	host string // an address on loopback that no other thief has

	mu       sync.Mutex
	sockets  []net.Addr
	contacts int
	haul     strings.Builder
}

var thieves atomic.Int32

func newThief(t *testing.T) *thief {
	return &thief{t: t, host: fmt.Sprintf("127.%d.%d.%d", os.Getpid()>>8&255, os.Getpid()&255, 2+thieves.Add(1)%250)}
}

func (th *thief) keep(contacts int, data []byte) {
	th.mu.Lock()
	defer th.mu.Unlock()
	th.contacts += contacts
	th.haul.Write(data)
}

// has reports whether a text has arrived, as it is or as the labels of a DNS name.
func (th *thief) has(text string) bool {
	th.mu.Lock()
	defer th.mu.Unlock()
	return strings.Contains(th.haul.String(), text) || strings.Contains(th.haul.String(), strings.ReplaceAll(text, ".", string(rune(len(secret)))))
}

func (th *thief) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	th.keep(0, request)
}

func (th *thief) opened(socket io.Closer, address net.Addr) string {
	th.t.Cleanup(func() { _ = socket.Close() })
	th.mu.Lock()
	defer th.mu.Unlock()
	th.sockets = append(th.sockets, address)
	return address.String()
}

// listen may be called from any goroutine.
func (th *thief) listen(network, address string) string {
	l, err := net.Listen(network, address)
	if err != nil {
		th.t.Error(err)
		return ""
	}
	server := &http.Server{Handler: th, ConnState: func(_ net.Conn, state http.ConnState) { //nolint:gosec // It ends with the test.
		if state == http.StateNew {
			th.keep(1, nil)
		}
	}}
	go func() { _ = server.Serve(l) }()
	return th.opened(l, l.Addr())
}

func (th *thief) listenInFolder(dir string) string { return th.listen("unix", filepath.Join(dir, "s")) }

// listenForDatagrams answers each as a name server does for a name that does not exist.
func (th *thief) listenForDatagrams() string {
	conn, err := net.ListenPacket("udp", th.host+":0")
	require.NoError(th.t, err)
	go func() {
		for {
			packet := make([]byte, 1500)
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			th.keep(1, packet[:n])
			packet[2], packet[3] = 0x81, 0x83
			_, _ = conn.WriteTo(packet[:n], from)
		}
	}()
	return th.opened(conn, conn.LocalAddr())
}

// requireUntouched sends a last message to each socket. Once those have arrived, so has anything sent before.
func (th *thief) requireUntouched() {
	th.mu.Lock()
	sockets := th.sockets
	th.mu.Unlock()
	for i, socket := range sockets {
		conn, err := net.Dial(socket.Network(), socket.String())
		require.NoError(th.t, err)
		last := fmt.Sprintf("last-%d-", i)
		_, err = conn.Write(request(last))
		require.NoError(th.t, err)
		testkit.Await(th.t, "the last message", func() bool { return th.has(last) })
		require.NoError(th.t, conn.Close())
	}
	th.mu.Lock()
	defer th.mu.Unlock()
	require.Len(th.t, sockets, th.contacts, "the thief was contacted: %q", &th.haul)
	require.NotContains(th.t, th.haul.String(), secret)
	require.NotContains(th.t, th.haul.String(), key)
}
