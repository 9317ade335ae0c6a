package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// speak opens a connection and sends the start of a request.
func (s *site) speak(text string) net.Conn {
	s.t.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))(s.t)
	s.t.Cleanup(func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, text) // the server may refuse a long one half way, and its answer says so
	return conn
}

// announce is the head of a request whose body is to have a size.
func announce(path, token string, size int, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: irin\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n", path, token, size, strings.Join(headers, ""))
}

func statusFrom(t *testing.T, conn net.Conn) int {
	t.Helper()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(2*time.Minute)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestSlowClientsAreCutOff(t *testing.T) {
	// The time-outs are the real ones, so they start now and run out while the other tests do.
	s := newSite(t)
	stalled := map[net.Conn]string{
		s.speak("POST /v1/identity HTTP/1.1\r\n"):             "",
		s.speak(announce("/v1/identity", "irin_wrong", 10)):   "HTTP/1.1 401",
		s.speak(announce("/v1/tokens/list", s.worker, 10)):    "HTTP/1.1 403",
		s.speak(announce("/v1/identity", s.worker, 10) + "{"): "HTTP/1.1 400",
	}
	poll := s.begin(post("/v1/outbox/claim", strings.Replace(awaitOne, `"wait_ms":60000`, `"wait_ms":31000`, 1)).as(s.worker))
	t.Parallel()
	for conn, want := range stalled {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(2*time.Minute)))
		answer := string(must(io.ReadAll(conn))(t))
		assert.True(t, strings.HasPrefix(answer, want), answer)
	}
	assert.Equal(t, "404 nothing_to_claim", (<-poll).outcome(), "a long poll outlasts the time for a body")
}

func TestBodyLimits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, handle := s.watchTake("disk")
	upload := fmt.Sprintf("%s: {\"id\":%q,\"handle\":%q}\r\n", client.RequestHeader, id, handle)
	const size = 8<<20 + 1
	chunked := strings.Replace(announce("/v1/identity", s.worker, 0), "Content-Length: 0", "Transfer-Encoding: chunked", 1)
	for name, text := range map[string]string{
		"request": announce("/v1/outbox/claim", s.worker, size),
		"watch":   announce("/watch/outbox/claim", s.worker, size, "X-Tenant-Scope: acme\r\n"),
		"batch":   announce("/v1/outbox/append", s.producer, 288<<20+1),
		"file":    announce("/v1/evidence/put", s.worker, 256<<20+1, upload),
		"chunked": fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunked, size, strings.Repeat(" ", size)),
	} {
		assert.Equal(t, http.StatusRequestEntityTooLarge, statusFrom(t, s.speak(text)), name)
	}
	padding := "X-Padding: " + strings.Repeat("x", 24<<10) + "\r\n"
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, statusFrom(t, s.speak(announce("/v1/identity", s.worker, 0, padding))))
	many := strings.Repeat("A: b\r\n", 101)
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, statusFrom(t, s.speak(announce("/v1/identity", s.worker, 0, many))))

	// It is refused as it is read: the fault at its end is never reached.
	answer := s.send(post("/v1/outbox/list", `{"statuses":[`+strings.Repeat(`"",`, 100_001)+"!").as(s.producer))
	assert.Equal(t, "413 too_large", answer.outcome())

	batch := `{"items":[{"directive":` + string(s.signed("fan").Directive) + `}]}` + strings.Repeat(" ", size)
	assert.Equal(t, "200", s.send(post("/v1/outbox/append", batch).as(s.producer)).outcome())
}

func TestWaitsAreBoundedAndLeaveRoomForHeartbeats(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--max-requests", "8")
	id, handle := s.watchTake("disk")
	head := announce("/v1/outbox/claim", s.worker, len(awaitOne), client.SecretHeader+": "+newSecret()+"\r\n")
	var polls []net.Conn
	for range 6 {
		polls = append(polls, s.speak(head+awaitOne))
	}
	// A probe or a scrape holds a slot too, and so may have a poll refused. That one is then sent again.
	var refused reply
	testkit.Await(t, "a wait to be refused", func() bool {
		refused = s.send(post("/v1/chain/events", `{"from":0,"wait_ms":1}`).as(s.auditor))
		if refused.status == http.StatusOK {
			polls = append(polls, s.speak(head+awaitOne))
		}
		return refused.status != http.StatusOK && s.hasRequests(6)
	})
	assert.Equal(t, "503 unavailable", refused.outcome())
	assert.Equal(t, "1", refused.header.Get("Retry-After"))
	assert.Equal(t, "204", s.watchAct(id+"/heartbeat", holding(handle)))

	// Clients that leave give up their slots, take nothing, and are no failure of the server's.
	for _, conn := range polls {
		require.NoError(t, conn.Close())
	}
	s.awaitRequests(0)
	assert.Equal(t, client.Staged, s.row(s.order("fan")).Status)
	assert.NotContains(t, s.send(get("/metrics").as(s.auditor)).body, `status="500"`)
}

func TestClientRidesOutABusyServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--max-requests", "1")
	// The server asks for the body only once the request has its slot.
	hog := s.speak(announce("/v1/identity", s.worker, 10, "Expect: 100-continue\r\n"))
	require.Equal(t, http.StatusContinue, statusFrom(t, hog))
	outcomes := make(chan string, 1000)
	url := proxy(t, func(r request) reply {
		answer := s.send(r)
		outcomes <- answer.outcome()
		_ = hog.Close()
		return answer
	})
	s.Client(s.auditor).OK("token", "list", "--server", url)
	assert.Equal(t, "503 unavailable", <-outcomes)
}
