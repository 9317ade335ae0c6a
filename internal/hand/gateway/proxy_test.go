package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit/provider"
)

const publicAddress = "203.0.113.7" // set aside for documentation

// An internet is a made-up DNS, in which every dial leads to one server of the test.
type internet struct {
	server   string
	resolves map[string][]string

	mu               sync.Mutex
	lookedUp, dialed []string
}

func (n *internet) gateway(t *testing.T, allow ...string) *rig {
	config, err := Configure(nil, allow, environment())
	require.NoError(t, err)
	config.lookUp = func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lookedUp = append(n.lookedUp, host)
		if address, err := netip.ParseAddr(host); err == nil {
			return []netip.Addr{address}, nil
		}
		if n.resolves[host] == nil {
			return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
		}
		for _, address := range n.resolves[host] {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
	config.dial = func(_ context.Context, network, address string) (net.Conn, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.dialed = append(n.dialed, address); n.server == "" {
			return nil, errors.New("no route")
		}
		return net.Dial(network, n.server)
	}
	return start(t, plenty, config)
}

func (n *internet) seen() (lookedUp, dialed []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	lookedUp, dialed, n.lookedUp, n.dialed = n.lookedUp, n.dialed, nil, nil
	return lookedUp, dialed
}

// connect asks for a tunnel, and sends early in the same packet.
func (r *rig) connect(target, password, early string) (*net.TCPConn, *bufio.Reader, int) {
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(r.address)))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	var credentials string
	if password != "" {
		credentials = "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("irin:"+password)) + "\r\n"
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: example.com:443\r\n%s\r\n%s", target, credentials, early)
	from := bufio.NewReader(conn)
	response, err := http.ReadResponse(from, nil) //nolint:bodyclose // The body is the tunnel.
	require.NoError(r.t, err)
	return conn, from, response.StatusCode
}

func (r *rig) connectStatus(target string) int {
	_, _, status := r.connect(target, r.key, "")
	return status
}

func (r *rig) useProxy(transport *http.Transport) {
	proxy, err := url.Parse(environment(r.Env()...)("HTTPS_PROXY"))
	require.NoError(r.t, err)
	transport.Proxy, r.client.Transport = http.ProxyURL(proxy), transport
}

func (r *rig) get(address string) reply {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, address, nil)
	require.NoError(r.t, err)
	return r.do(request)
}

func TestAllowedHostsAreReached(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, r.Host, r.URL, r.Header.Get("Proxy-Authorization")) //nolint:gosec // It is no page.
	})
	secure, plain := httptest.NewTLSServer(echo), httptest.NewServer(echo)
	defer secure.Close()
	defer plain.Close()
	trusting, _ := secure.Client().Transport.(*http.Transport)

	for address, server := range map[string]*httptest.Server{"https://example.com/a?b;c": secure, "http://www.example.com/a?b;c": plain} {
		n := &internet{server: server.Listener.Addr().String()}
		r := n.gateway(t, "Example.COM.", "*.example.com:80")
		r.useProxy(trusting.Clone())
		got := r.get(address)
		require.NoError(t, got.err)
		assert.Equal(t, address[strings.Index(address, "//")+2:], got.body)

		record := r.Close() // with the tunnel still open
		require.Len(t, record.Entries, 1)
		e := record.Entries[0]
		assert.True(t, e.Allowed && e.BytesSent > 0 && e.BytesReceived > 0, e)
		host, port, _ := strings.Cut(e.Host, ":")
		lookedUp, dialed := n.seen()
		assert.Equal(t, []string{host}, lookedUp)
		assert.Equal(t, []string{publicAddress + ":" + port}, dialed)
	}
}

func TestAHostMayAnswerBeforeItHasTheBody(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	r := (&internet{server: server.Listener.Addr().String()}).gateway(t, "example.com:80")
	r.useProxy(&http.Transport{})
	body, send := io.Pipe()
	response, err := r.client.Post("http://example.com/", "text/plain", body)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	fmt.Fprint(send, "late")
	require.NoError(t, send.Close())
	echoed, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "late", string(echoed))
	assert.True(t, response.Close, "a client must not count on this connection again")
}

func TestOtherHostsAreNotEvenLookedUp(t *testing.T) {
	n := new(internet)
	r := n.gateway(t, "example.com", "*.example.org")
	targets := []string{
		"secret.other.test:443", "example.com:80", "example.com", "www.example.com:443", "example.org:443", "badexample.org:443",
		"example.com.other.test:443", ".example.org:443", "a..example.org:443", "exämple.example.org:443", publicAddress + ":443",
		"example.com@other.test:443", "example.com:65979", r.address,
	}
	for _, target := range targets {
		assert.Equal(t, http.StatusForbidden, r.connectStatus(target), target)
	}
	r.useProxy(&http.Transport{})
	assert.Contains(t, r.get("http://example.com/").body, "no --allow names this host and port")

	for password, want := range map[string]int{"": 407, "guess": 407, r.key: 502} {
		_, _, status := r.connect("example.com:443", password, "")
		assert.Equal(t, want, status)
	}
	lookedUp, _ := n.seen()
	assert.Equal(t, []string{"example.com"}, lookedUp)
	assert.EqualValues(t, len(targets)+2, r.Close().Refused, "to wait for the challenge is no offence")
}

func TestPrivateAddressesMustBeNamed(t *testing.T) {
	private := []string{
		"127.0.0.1", "127.8.8.8", "0.0.0.0", "0.1.2.3", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1", "224.0.0.1", "255.255.255.255",
		"::1", "::", "::ffff:10.1.2.3", "::10.1.2.3", "fe80::1", "fd00::1", "fec0::1", "64:ff9b::10.1.2.3", "2002:a01:203::1",
	}
	n := &internet{resolves: map[string][]string{"in.test": private, "mixed.test": {"10.1.2.3", publicAddress}, "localhost": {"127.0.0.1"}}}
	r := n.gateway(t, "in.test", "mixed.test", "in.test:8080", "10.1.2.3:8080", "localhost:9", "[::1]:9")
	for target, want := range map[string][]string{
		"in.test:443": nil, "mixed.test:443": {publicAddress + ":443"}, "in.test:8080": {"10.1.2.3:8080", "10.1.2.3:8080"},
		"10.1.2.3:8080": {"10.1.2.3:8080"}, "localhost:9": {"127.0.0.1:9"}, "[0::1]:9": {"[::1]:9"},
	} {
		status := r.connectStatus(target)
		_, dialed := n.seen()
		assert.Equal(t, want, dialed, target)
		assert.Equal(t, want == nil, status == http.StatusForbidden, target)
	}
	own := []net.Addr{&net.IPNet{IP: net.ParseIP(publicAddress), Mask: net.CIDRMask(24, 32)}}
	assert.True(t, isAmong(netip.MustParseAddr(publicAddress), own))
	assert.False(t, isAmong(netip.MustParseAddr(publicAddress).Next(), own))
}

// greeter speaks first, and answers with all that it was sent once that has ended.
func greeter(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			fmt.Fprintln(conn, "hello")
			heard, _ := io.ReadAll(conn)
			_, _ = conn.Write(heard)
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestATunnelCarriesOtherProtocolsOnOtherPorts(t *testing.T) {
	r := (&internet{server: greeter(t)}).gateway(t, "example.com:22")
	for _, early := range []string{"", "early "} {
		conn, from, _ := r.connect("example.com:22", r.key, early)
		greeting, err := from.ReadString('\n')
		require.NoError(t, err)
		fmt.Fprint(conn, "late")
		require.NoError(t, conn.CloseWrite())
		rest, err := io.ReadAll(from)
		require.NoError(t, err)
		assert.Equal(t, "hello\n"+early+"late", greeting+string(rest))
	}
}

func TestTLSMustNameTheAllowedHost(t *testing.T) {
	r := (&internet{server: greeter(t)}).gateway(t, "example.com", "example.com:8443")
	for _, c := range [][2]string{{"example.com:443", "other.test"}, {"example.com:8443", "other.test"}, {"example.com:443", publicAddress}} {
		conn, _, _ := r.connect(c[0], r.key, "")
		require.Error(t, tls.Client(conn, &tls.Config{ServerName: c[1], MinVersion: tls.VersionTLS12}).Handshake())
		_, _ = io.Copy(io.Discard, conn)
	}
	_, from, _ := r.connect("example.com:443", r.key, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	_, _ = io.Copy(io.Discard, from)

	record := r.Close()
	assert.EqualValues(t, 4, record.Refused)
	for _, e := range record.Entries {
		assert.Zero(t, e.BytesSent, e)
		assert.Contains(t, e.Reason, "TLS hello")
	}
}

func TestAllowTakesOnlyHosts(t *testing.T) {
	for _, pattern := range []string{"", "*", "*.", "a*.test", "a.*.test", "https://x.test", "x.test/a", "x.test:0", "x.test:", "x.test:https", "0x7f.1", "*.10.0.0.1", "a,b"} {
		_, err := Configure(nil, []string{pattern}, environment())
		assert.ErrorContains(t, err, "--allow takes HOST", pattern)
	}
}

func TestAModelCallThatIsSentToTheProxyIsServed(t *testing.T) {
	server := httptest.NewServer(&provider.Server{Key: realKey, Script: provider.Turns()})
	defer server.Close()
	config, err := Configure([]string{"openai"}, []string{"example.com"}, environment(provider.Env(server.URL, realKey)...))
	require.NoError(t, err)
	r := start(t, plenty, config)
	assert.Contains(t, r.Env(), "no_proxy="+r.address+",localhost,127.0.0.1,::1")
	r.useProxy(&http.Transport{})
	request := r.request(http.MethodPost, "", wires[2].with(9))
	request.URL.Path = chatPath
	assert.Equal(t, http.StatusOK, r.do(request).status)
}
