package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestEverydayClientsReachTheGateway(t *testing.T) {
	for program, script := range map[string]string{
		"curl":    `curl -sS "$1"`,
		"python3": `python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=60).read().decode(), end="")' "$1"`,
		"node":    `node -e 'http.get(process.argv[1], r => r.pipe(process.stdout))' "$1"`,
	} {
		t.Run(program, func(t *testing.T) {
			needProgram(t, program)
			box := newSandbox(t, &Policy{Gateway: true})
			go func() {
				_ = http.Serve(box.Listener(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:gosec // it ends with the sandbox
					_, _ = io.WriteString(w, "served")
				}))
			}()
			assert.Equal(t, "served", succeed(t, box, shell(script, fmt.Sprint("http://", box.Listener().Addr()))))
		})
	}
}

func init() { probes["other port"] = probeOtherPort }

func probeOtherPort(arg string) outcomes {
	port, _ := strconv.Atoi(arg)
	withSocket := func(use func(fd int) error) error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return use(fd)
	}
	return outcomes{
		"connect": withSocket(func(fd int) error { return unix.Connect(fd, loopback(port)) }),
		"sendto":  withSocket(func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, loopback(port)) }),
		"sendmsg": withSocket(func(fd int) error { return unix.Sendmsg(fd, []byte("x"), nil, loopback(port), unix.MSG_FASTOPEN) }),
	}
}

func TestAGatewayOpensNoOtherPort(t *testing.T) {
	other, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = other.Close() })
	_, port, err := net.SplitHostPort(other.Addr().String())
	require.NoError(t, err)

	probe(t, newSandbox(t, &Policy{Net: true}), `probe "other port" $1`, port).assertAll(t, nil, nil)
	refusal := unix.EACCES
	if hasNamespaces(t) {
		refusal = unix.ECONNREFUSED
	}
	probe(t, newSandbox(t, &Policy{Gateway: true}), `probe "other port" $1`, port).assertAll(t, refusal, nil)
}
