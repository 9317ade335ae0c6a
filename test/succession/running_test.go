package succession_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

func awaitPrinted(t *testing.T, p *testkit.Process, text string) {
	t.Helper()
	testkit.Await(t, text, func() bool { return strings.Contains(p.Printed(), text) })
}

func TestAServerAndItsClientsGoOn(t *testing.T) {
	s := newSite(t)
	token := s.Token("operator")
	server := s.Serve()
	remote := site{server.Client(token)}
	createToken := func() (int, string) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+client.CreateToken.Path, strings.NewReader(`{"role":"auditor"}`))
		require.NoError(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Irin-Secret": {strings.Repeat("k", 32)}, "Content-Type": {"application/json"}}
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return resp.StatusCode, string(body)
	}
	status, body := createToken()
	require.Equal(t, http.StatusOK, status, body)
	follower := s.Start(remote.Command("chain", "events", "--follow"))
	awaitPrinted(t, follower, "request")
	inbox := s.Start(remote.Command("inbox", "--follow"))
	worker := s.Start(remote.Command("claim", "--json", "--wait", "5m"))

	remote.refuses(fault.Usage, "not through a server", "chain", "succeed")
	first := s.succeed()
	closed := s.at(first.Archive).chain()
	status, body = createToken()
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, body, "carried out in an earlier log")

	row := remote.submit("next", "--sign-key", s.Path("keys", "signer.pem"), "--action", "read,notify")
	claimed := testkit.One[client.Row](t, worker.Exits(0))
	remote.With("IRIN_ID="+row.ID.String(), "IRIN_HANDLE="+claimed.WorkerProvenance.OpaqueHandle).OK("hand", "notify", "in the next log")
	awaitPrinted(t, inbox, "in the next log")
	awaitPrinted(t, follower, "claim")
	assert.Regexp(t, `(?s)request.*the log was closed.*genesis.*log.follow.*directive`, follower.Printed())
	assert.Contains(t, remote.OK("chain", "checkpoint"), first.Next.Origin+"\n")
	remote.OK("chain", "verify", "--key", s.Path("keys", "log.pub"), "--predecessor", first.Archive)
	remote.refuses(fault.Conflict, "of a log that has been closed", "chain", "events", "--after", "500")
	assert.Equal(t, closed, s.at(first.Archive).chain())

	// It follows even when it has slept through more than one.
	follower.Signal(syscall.SIGKILL).Wait()
	inbox.Signal(syscall.SIGKILL).Wait()
	s.OK("outbox", "cancel", row.ID.String())
	s.OK("inbox", "done", "--all")
	s.succeed()
	assert.Equal(t, s.succeed().Next.ID, testkit.One[client.Summary](t, remote.OK("status", "--json")).LogID)
}

func TestWritersThatRaceLoseNothing(t *testing.T) {
	s := newSite(t)
	remote := site{s.Serve().Client(s.Token("operator"))}
	const each, logs = 10, 4
	var writers sync.WaitGroup
	for w, writer := range []site{s, s, remote} {
		writers.Go(func() {
			for i := range each {
				result := writer.Run("submit", "--dismiss", "--in-response-to", fmt.Sprint(w, "-", i), "--sign-key", s.Path("keys", "signer.pem"))
				assert.Zero(t, result.Status, result.Stderr)
			}
		})
	}
	s.OK("doc", "put", "plan", s.write("plan", "A plan.\n"))
	writers.Go(func() {
		for range each {
			result := s.Run("chain", "verify")
			assert.Zero(t, result.Status, result.Stderr)
		}
	})
	for range logs {
		s.succeed()
	}
	writers.Wait()
	s.checkLinks()
	dirs, _ := filepath.Glob(s.Path("archive", "*"))
	require.Len(t, dirs, logs)
	var rows string
	for _, dir := range append(dirs, s.Dir) {
		rows += s.at(dir).OK("outbox", "list", "--json")
	}
	assert.Len(t, testkit.Lines[client.Row](t, rows), 3*each)
}

func TestAPoolAndAProducerGoOn(t *testing.T) {
	testkit.NeedSandbox(t)
	s := newSite(t)
	s.OK("config", "set", "charge_unit", "0")
	s.OK("sentinel", "add", "probe", "--every", "1s", "--", "echo", `{"id":"disk","reason":"91% full"}`)
	const council = `id=$(sed 's/.*"id":"\([a-z]*\)".*/\1/'); sed "s/ALARM/$id/" proposal`
	s.write("proposal", s.OK("propose", "--job", "Look.", "--subject", "host-3", "--in-response-to", "ALARM"))
	s = site{s.With("WATCH_WORKER_ENABLED=1", "WATCH_DISPATCHER_ENABLED=1", "WATCH_PRODUCER_ENABLED=1", "EXECUTION_MODE=LIVE", "WATCH_DISPATCHER_GATEWAY_KEY=made-up-key")}
	pool := s.Start(s.Command("pool", "--", "echo", "looked"))
	producer := s.Start(s.Command("dispatch", "--stdin", "json", "--", "sh", "-c", council))
	delivered := func(alarm string) {
		testkit.Await(t, alarm, func() bool { return strings.Contains(s.OK("outbox", "list", "--json", "--status", "acked"), alarm) })
	}
	delivered(`"disk"`)
	testkit.Await(t, "the run's last file to go", func() bool { return s.Run("chain", "succeed").Status == 0 })
	s.OK("escalation", "add", "--id", "memory", "it is short")
	delivered(`"memory"`)
	assert.NotContains(t, s.OK("escalation", "list"), "disk", "it was firing before")
	producer.Signal(syscall.SIGTERM).Exits(0)
	pool.Signal(syscall.SIGTERM).Exits(0)
	s.checkLinks()
}
