package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// QuietAddress returns a free address on loopback, for a server that goes down and comes back. Nothing
// takes it meanwhile: its port is below those that the kernel hands out, and no other test is given it.
func QuietAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(10000))
		// The UDP port of the same number is the reservation, which holds across test binaries.
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "there is no free port")
	return ""
}
