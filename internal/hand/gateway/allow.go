package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/fault"
)

const httpsPort = 443

// An endpoint is a host, in lower case or as a canonical address, and a port.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// parseEndpoint reads HOST[:PORT].
func parseEndpoint(s string, defaultPort uint16) (e endpoint, ok bool) {
	host, port, err := net.SplitHostPort(s)
	e.port = defaultPort
	if err != nil {
		host = s
		if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
			host = s[1 : len(s)-1]
		}
	} else if n, err := strconv.ParseUint(port, 10, 16); err == nil && n > 0 {
		e.port = uint16(n)
	} else {
		return e, false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		e.host = address.Unmap().String()
		return e, address.Zone() == ""
	}
	host = strings.TrimSuffix(host, ".")
	labels := strings.Split(host, ".")
	// A name that ends in a number is an address in disguise, such as 0x7f.1.
	e.host, ok = strings.ToLower(host), len(host) <= 253 && !slices.ContainsFunc(labels, func(label string) bool { return !isName(label, "_-") })
	return e, ok && !isNumber(labels[len(labels)-1])
}

func isNumber(s string) bool {
	_, err := strconv.ParseUint(s, 0, 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

// An allowed is one --allow.
type allowed struct {
	endpoint
	below bool // it stands for the names below the host, and not for the host
}

func parseAllowed(pattern string) (allowed, error) {
	rest, below := strings.CutPrefix(pattern, "*.")
	e, ok := parseEndpoint(rest, httpsPort)
	if _, err := netip.ParseAddr(e.host); !ok || below && err == nil {
		return allowed{}, fault.Errorf(fault.Usage, "--allow takes HOST or HOST:PORT, such as example.com, *.example.com or 10.0.0.5:8080, not %q", pattern)
	}
	return allowed{e, below}, nil
}

type allowList []allowed

func (l allowList) has(e endpoint) bool {
	return slices.ContainsFunc(l, func(a allowed) bool {
		if a.below {
			return a.port == e.port && strings.HasSuffix(e.host, "."+a.host)
		}
		return a.endpoint == e
	})
}

func (l allowList) namesLoopback() bool {
	return slices.ContainsFunc(l, func(a allowed) bool {
		address, _ := netip.ParseAddr(a.host)
		return a.host == "localhost" || address.IsLoopback()
	})
}

// connect resolves an allowed endpoint once, and dials an address that has passed the check.
func (c *Config) connect(ctx context.Context, e endpoint) (net.Conn, error) {
	addresses, err := c.lookUp(ctx, "ip", e.host)
	if err != nil {
		return nil, err
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var passed []netip.AddrPort
	for _, address := range addresses {
		address = address.Unmap()
		named := c.allow.has(endpoint{address.String(), e.port}) || e.host == "localhost" && address.IsLoopback()
		if named || isPublic(address) && !isAmong(address, own) {
			passed = append(passed, netip.AddrPortFrom(address, e.port))
		}
	}
	if len(passed) == 0 {
		return nil, refuse(http.StatusForbidden, "it leads to a private address or one of this machine's, which --allow must name as well")
	}
	// IPv4 is tried first, because a broken IPv6 route tends to fail only by a timeout.
	slices.SortStableFunc(passed, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	var conn net.Conn
	for _, address := range passed {
		if conn, err = c.dial(ctx, "tcp", address.String()); err == nil {
			break
		}
	}
	return conn, err
}

func isPublic(address netip.Addr) bool {
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	if within("64:ff9b::/96") { // NAT64 reaches the IPv4 address in its last bytes.
		return isPublic(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || within("2000::/3")) && !slices.ContainsFunc([]string{
		"0.0.0.0/8", "240.0.0.0/4", "192.0.0.0/24", // reserved
		"100.64.0.0/10",          // carriers' and VPNs' private networks
		"168.63.129.16/32",       // Azure's host
		"2001::/32", "2002::/16", // tunnels to any IPv4 address
	}, within)
}

func isAmong(address netip.Addr, own []net.Addr) bool {
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
