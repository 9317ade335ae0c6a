package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/serve/alertmanager"
	"github.com/irin/irin/internal/testkit"
)

// cappedSite is a site whose server dies before it can take the machine's memory.
func cappedSite(t *testing.T, flags ...string) *site {
	t.Helper()
	s := newSite(t, flags...)
	require.NoError(t, unix.Prlimit(s.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: 512 << 20, Max: 512 << 20}, nil))
	return s
}

func (s *site) peakMemory() (bytes int64) {
	_, line, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid())))(s.t)), "VmHWM:")
	must(fmt.Sscan(line, &bytes))(s.t)
	return bytes << 10
}

// temporaryFiles counts those that the server has open, which have no names.
func (s *site) temporaryFiles() (n int) {
	for _, fd := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Pid())))(s.t) {
		if target, _ := os.Readlink(fd); strings.HasSuffix(target, "(deleted)") {
			n++
		}
	}
	return n
}

// stockLarge stages 200 directives of nearly the largest size.
func (s *site) stockLarge() {
	proposal := s.OK("propose", "--job", strings.Repeat("x", 60_000), "--subject", "host-3", "--in-response-to", "NAME")
	var batch strings.Builder
	for i := range client.MaxPage {
		batch.WriteString(strings.Replace(proposal, "NAME", fmt.Sprint(i), 1))
	}
	// Through the server, so that a batch that is streamed is staged too.
	result := s.Client(s.producer).Pipe(s.Pipe(batch.String(), "sign").Stdout, "chain", "append")
	require.Zero(s.t, result.Status, result.Stderr)
}

// flood sends the same text on n connections, and reads nothing.
func (s *site) flood(wg *sync.WaitGroup, n int, text string) {
	for range n {
		conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))(s.t)
		s.t.Cleanup(func() { _ = conn.Close() })
		wg.Go(func() {
			_ = conn.SetWriteDeadline(time.Now().Add(time.Minute))
			_, _ = io.WriteString(conn, text) // the server may have refused it by now
		})
	}
}

func whole(path, token, body string, headers ...string) string {
	return announce(path, token, len(body), append(headers, client.SecretHeader+": "+newSecret()+"\r\n")...) + body
}

func uploadHeader(hold client.Hold) string {
	return fmt.Sprintf("%s: {\"id\":%q,\"handle\":%q}\r\n", client.RequestHeader, hold.ID, hold.Handle)
}

// endlessHead is the start of a request whose headers take the most memory for their size.
func endlessHead() string {
	var head strings.Builder
	head.WriteString("GET /healthz HTTP/1.1\r\n")
	for i := range 2500 {
		fmt.Fprintf(&head, "%x:\r\n", i)
	}
	return head.String()
}

func TestStrangersOverTLSLeaveRoomAndBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	own := filepath.Join(t.TempDir(), "own")
	certify(t, own)
	s := cappedSite(t, "--tls-cert", own+".crt", "--tls-key", own+".key")
	config := &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"h2", "http/1.1"}, CurvePreferences: []tls.CurveID{tls.X25519}}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(own + ".crt"))(t))
	for _, text := range []string{"", endlessHead()} {
		for range 1500 {
			conn := must(tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), config))(t)
			t.Cleanup(func() { _ = conn.Close() })
			require.NotEqual(t, "h2", conn.ConnectionState().NegotiatedProtocol)
			_, _ = io.WriteString(conn, text) // the server may have closed it by now
		}
		s.Client(s.auditor).OK("status", "--ca-file", own+".crt")
	}
	t.Logf("peak memory: %d MB", s.peakMemory()/1e6)
	assert.Less(t, s.peakMemory(), int64(256e6))
}

func TestAbusiveTokensLeaveRoomAndBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	s := cappedSite(t)
	s.stockLarge()
	large := must(client.ListDirectives.Do(t.Context(), dial(t, s.URL, s.producer), client.ListRequest{Page: onePage}))(t).Items[0].ID.String()
	abused := s.claim(dial(t, s.URL, s.worker), s.order("disk"), "w", record.Confined)
	token := s.Token("worker", "--tenant", "beta")
	held := s.claim(dial(t, s.URL, token), s.order("held", "--tenant", "beta"), "w", record.Free)
	// A flood has the server close idle connections, perhaps just as one is used again, so none is kept.
	send := func(r request) string { return s.send(r.with("Connection", "close")).outcome() }
	rounds := 0
	behave := func() {
		rounds++
		s.order(fmt.Sprint("next", rounds), "--tenant", "beta")
		beat := fmt.Sprintf(`{"id":%q,"handle":%q,"lease_ms":60000}`, held.ID, held.Handle)
		assert.Equal(t, "200", send(post("/v1/outbox/heartbeat", beat).as(token)), "round %d", rounds)
		assert.Equal(t, "200", send(post("/v1/outbox/claim", awaitOne).as(token)), "round %d", rounds)
		assert.Equal(t, "200", send(get("/healthz")), "round %d", rounds)
	}

	const mcpHeaders = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
	say := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"say","arguments":{"run":"` + strings.Repeat("x", 8<<20-200) + `"}}}`
	var wg sync.WaitGroup
	for _, abuse := range []struct {
		n    int
		text string
	}{
		{100, "GET /watch/outbox/acme?limit=200 HTTP/1.1\r\nHost: irin\r\nAuthorization: Bearer " + s.producer + "\r\n\r\n"},
		{100, whole("/v1/chain/events", s.auditor, `{"from":0}`)},
		{20, whole("/v1/docs/put", s.operator, `{"name":"plan","text":"`+strings.Repeat("x", 8<<20-100)+`"}`)},
		{20, whole("/v1/outbox/list", s.operator, `{"limit":200}`)},
		{20, whole("/v1/batch", s.producer, batchOf(slices.Repeat([]string{call("outbox/show", `{"id":"`+large+`"}`)}, 50)...).body)},
		{20, whole("/v1/batch", s.worker, batchOf(slices.Repeat([]string{call("outbox/ack", `{"account":{"artifacts":[{}`+strings.Repeat(",{}", 3000)+`]}}`)}, 100)...).body)},
		{5, whole("/watch/outbox/claim", s.worker, `{"limit":200}`, "X-Tenant-Scope: acme\r\n")},
		{10, strings.Replace(whole("/mcp", s.worker, say, mcpHeaders), "Host: irin", "Host: localhost", 1)},
		{20, announce("/v1/outbox/append", s.producer, 280<<20) + `{"items":[{"directive":"` + strings.Repeat("x", 1<<20)},
		{100, announce(alertmanager.Path, s.sentinel, 400<<20) + `{"alerts":[{"labels":{"a":"` + strings.Repeat("x", 200<<10)},
		{600, whole("/v1/outbox/claim", s.worker, strings.Replace(awaitOne, "{", `{"topic":"none",`, 1))},
		{300, announce("/v1/evidence/put", s.worker, 100, uploadHeader(abused)) + "x"},
		{200, announce("/v1/outbox/heartbeat", s.worker, 100) + "{"},
		{200, announce("/v1/identity", s.producer, 1<<20) + strings.Repeat(" ", 100<<10)},
		{200, announce("/v1/identity", s.auditor, 100) + "{"},
		{200, announce("/v1/identity", s.operator, 100) + "{"},
		{1000, endlessHead()},
		{1000, ""},
	} {
		s.flood(&wg, abuse.n, abuse.text)
		behave()
	}
	wg.Wait()
	for range 5 {
		behave()
	}
	t.Logf("peak memory: %d MB", s.peakMemory()/1e6)
	assert.Less(t, s.peakMemory(), int64(256e6))
}

func TestOneTokenHasRoomForAPool(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const polls = 500
	s.flood(new(sync.WaitGroup), polls, whole("/v1/outbox/claim", s.worker, awaitOne))
	s.awaitRequests(polls)
	id, handle := s.watchTake("disk")
	assert.Equal(t, "204", s.watchAct(id+"/worker_ack", holding(handle)))
	s.awaitRequests(polls)
}

func TestRevokingEndsWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	s := cappedSite(t)
	s.stockLarge()
	hold := s.claim(dial(t, s.URL, s.worker), s.order("disk"), "w", record.Free)
	upload := s.speak(announce("/v1/evidence/put", s.worker, 100, uploadHeader(hold)) + "x")
	s.speak(announce("/v1/identity", s.worker, 2<<20) + strings.Repeat(" ", 1<<20))
	page := s.speak(whole("/v1/outbox/list", s.producer, `{"limit":200}`))
	must(page.Read(make([]byte, 1)))(t)
	testkit.Await(t, "three temporary files", func() bool { return s.temporaryFiles() == 3 })

	// In this order, the end of the upload shows that the server has seen both.
	s.revoke(s.producer)
	s.revoke(s.worker)
	assert.Equal(t, http.StatusUnauthorized, statusFrom(t, upload), "a stall would have been 400")
	sent, _ := io.Copy(io.Discard, page)
	assert.Less(t, sent, int64(20<<20), "the page has 24 MB")
	s.awaitRequests(0)
	assert.Zero(t, s.temporaryFiles())
	assert.Empty(t, must(filepath.Glob(s.Path("evidence", ".tmp*")))(t))
}

func TestAnUnreadAnswerAndAStalledUploadAreCut(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out the real time limit")
	}
	s := cappedSite(t)
	s.stockLarge()
	s.speak(whole("/v1/outbox/list", s.producer, `{"limit":200}`))
	hold := s.claim(dial(t, s.URL, s.worker), s.order("disk"), "w", record.Free)
	upload := s.speak(announce("/v1/evidence/put", s.worker, 100, uploadHeader(hold)) + "x")
	t.Parallel()
	assert.Equal(t, http.StatusBadRequest, statusFrom(t, upload))
	s.awaitRequests(0)
	assert.Zero(t, s.temporaryFiles())
}

func TestABadItemIsRefusedAsItArrives(t *testing.T) {
	t.Parallel()
	s := cappedSite(t)
	good := `{"directive":` + string(s.signed("fan").Directive) + `}`
	foreign := `{"directive":` + string(siteOf(t, frozen(t), nil).signed("fan").Directive) + `}`
	for start, want := range map[string]string{
		`{"items":[` + good + `,{},`: "bad_envelope",
		`{"items":[` + good + "," + strings.Replace(good, "fan", "fun", 1) + ",": "bad_signature",
		`{"items":[` + foreign + ",":                               "unknown_key",
		`{"items":[{"colour":1},`:                                  "usage",
		`{"items":[` + good + `]} x`:                               "malformed_json",
		`{"tenant":"beta","items":[` + good + ",":                  "tenant_scope_mismatch",
		`{"items":[{"directive":"` + strings.Repeat("x", 1300<<10): "too_large",
	} {
		conn := s.speak(announce("/v1/outbox/append", s.producer, 280<<20) + start)
		answer, _ := io.ReadAll(conn)
		assert.Contains(t, string(answer), `"error":"`+want+`"`, "%.60s", start)
	}
}

func TestAnAnswerWithNoLimitOfItsOwnIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	s := cappedSite(t)
	worker, operator, ctx := dial(t, s.URL, s.worker), dial(t, s.URL, s.operator), t.Context()
	hold := s.claim(worker, s.order("disk"), "w", record.Confined)
	speak := func(speech client.Speech) client.Changed {
		return must(client.Speak.Do(ctx, worker, client.SpeakRequest{Hold: hold, Speech: speech}))(t)
	}
	for range 65 {
		asked := speak(client.Speech{Remember: &client.Remember{Shelf: "recall", Text: strings.Repeat("x", 64<<10)}})
		must(client.DecideMemory.Do(ctx, operator, client.DecideRequest{MemoryRequest: client.MemoryRequest{Request: asked.LastSeq}, Approve: true}))(t)
	}
	assert.Equal(t, fault.TooLarge, codeOf(client.ShowDoc.Do(ctx, operator, client.DocRequest{Name: "recall"})))
	for range 520 {
		speak(client.Speech{Say: &client.Say{Text: strings.Repeat("\x01", record.MaxReason)}})
	}
	assert.Equal(t, fault.TooLarge, codeOf(client.Prove.Do(ctx, operator, hold.Target)))
	s.OK("chain", "prove", hold.ID)
}
