package server_test

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

func (s *site) remoteWorker() *testkit.Shell {
	return s.Client(s.worker).With("WATCH_WORKER_ENABLED=1", "IRIN_KEY="+s.Path("keys", "signer.pub"))
}

func TestRemoteRunAndPool(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.order("disk")
	for _, command := range []string{"run", "pool"} {
		result := s.remoteWorker().With("IRIN_KEY=").Run(command, "--unconfined", "--", "true")
		assert.Equal(t, 2, result.Status)
		assert.Contains(t, result.Stderr, "needs --key")
	}
	assert.Zero(t, s.row(id).Attempts)

	s.OK("submit", "--job", "Check fan", "--subject", "host-3")
	s.remoteWorker().OK("pool", "--drain", "--unconfined", "--", "sh", "-c", `echo "$IRIN_JOB, token: ${IRIN_TOKEN-none}"`)
	assert.Len(t, testkit.Lines[client.Row](t, s.OK("outbox", "list", "--status", "acked", "--json")), 2)
	assert.Equal(t, "Check disk, token: none\n", s.Client(s.producer).OK("outbox", "result", id))
}

func TestRemoteConfinedRunIsSigned(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	testkit.NeedSandbox(t)
	id := s.order("disk")
	const hand = `cd; echo 61 >df; irin hand attach df && irin hand say done && irin hand doc plan && echo fine`
	s.remoteWorker().OK("run", "--worker-key", s.Path("keys", "worker.pem"), "--", "sh", "-c", hand)
	assert.Equal(t, guard.VerifiedExact, s.row(id).WorkerProvenance.Status)
	assert.Equal(t, "61\n", s.Client(s.producer).OK("runs", "artifact", id, "df"))
}

func TestLyingServerStartsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.order("disk")
	claimed := s.send(post("/v1/outbox/claim", claimOne).as(s.worker)).body
	s.OK("key", "generate", "other")
	s.OK("key", "enroll", "other.pub")
	swap := func(id string) string {
		entries := testkit.One[client.Entries](t, claimed)
		row := &entries.Entries[0].Row
		other := s.row(id)
		other.Status, other.Run, other.Attempts, other.WorkerProvenance = row.Status, row.Run, row.Attempts, row.WorkerProvenance
		*row = other
		return string(must(json.Marshal(entries))(t))
	}
	foreign := swap(s.order("fan", "--sign-key", "other.pem"))
	kid := func(answer string) string {
		return testkit.One[client.Entries](t, answer).Entries[0].Row.Signature.KeyID
	}
	for name, c := range map[string]struct{ answer, code string }{
		"honest":           {claimed, ""},
		"edited job":       {strings.ReplaceAll(claimed, "Check disk", "Wipe disk"), "bad_signature"},
		"edited copy":      {strings.Replace(claimed, `Check disk\"`, `Wipe disk\"`, 1), "bad_signature"},
		"foreign signer":   {foreign, "unknown_key"},
		"borrowed key ID":  {strings.ReplaceAll(foreign, kid(foreign), kid(claimed)), "bad_signature"},
		"another tenant":   {swap(s.order("psu", "--tenant", "beta")), "tenant_mismatch"},
		"another topic":    {swap(s.order("led", "--topic", "other")), "bad_envelope"},
		"a Dismiss":        {swap(testkit.One[client.Row](t, s.OK("submit", "--dismiss", "--json")).ID.String()), "bad_envelope"},
		"no run":           {`{"entries":[{}]}`, "io_error"},
		"nothing but null": {`null`, "io_error"},
	} {
		for _, command := range [][]string{{"run"}, {"pool", "--drain"}} {
			answers := []string{c.answer}
			liar := proxy(t, func(r request) reply {
				switch {
				case r.path != "/v1/outbox/claim":
					return reply{status: http.StatusOK, body: "{}"}
				case len(answers) == 0:
					return reply{status: http.StatusNotFound, body: `{"error":"nothing_to_claim"}`}
				}
				answers = nil
				return reply{status: http.StatusOK, body: c.answer}
			})
			mark := filepath.Join(t.TempDir(), "started")
			result := s.remoteWorker().Run(append(command, "--server", liar, "--tenant", "acme", "--unconfined", "--", "touch", mark)...)
			assert.NotContains(t, result.Stderr, "panic", name)
			if c.code == "" {
				assert.FileExists(t, mark, result.Stderr)
				continue
			}
			assert.NoFileExists(t, mark, name)
			assert.Contains(t, result.Stderr, "irin: "+c.code, name)
			assert.Equal(t, fault.Code(c.code).Exit(), result.Status, name)
		}
	}
}

func TestHandDiesWhenItsLeaseCannotBeRenewed(t *testing.T) {
	t.Parallel()
	// They only wait, so all run at once, however few the cores.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, cutOff := range map[string]func(*site){
		"server killed": func(s *site) { s.Stop(syscall.SIGKILL) },
		"server frozen": func(s *site) { s.Server.Freeze() },
		"token revoked": func(s *site) { s.revoke(s.worker) },
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { handDies(t, cutOff) }) })
	}
}

func handDies(t *testing.T, cutOff func(*site)) {
	s := newSite(t)
	id, file := s.order("disk"), filepath.Join(s.Work, "pid")
	// The lease is long enough that no stall of the machine ends it before the first renewal.
	run := s.remoteWorker().Command("run", "--lease", "8s", "--unconfined", "--", "sh", "-c", `echo $$ >"$0"; exec sleep 600`, file)
	require.NoError(t, run.Start())
	defer func() { _, _ = run.Process.Kill(), run.Wait() }()
	var pid int
	testkit.Await(t, "a renewal", func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0 && strings.Contains(s.chain(), `"kind":"heartbeat"`)
	})
	require.NoError(t, syscall.Kill(pid, 0))
	cutOff(s)
	testkit.Await(t, "the hand to die", func() bool { return syscall.Kill(pid, 0) != nil })
	s.Stop(syscall.SIGKILL) // a frozen one may hold the lock
	assert.NotEqual(t, client.Acked, s.row(id).Status)
}

func TestAuditorFollowsVerifiesAndReports(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	auditor, key := s.Client(s.auditor), s.Path("keys", "log.pub")
	follow := auditor.Command("chain", "events", "--follow", "--json")
	lines := bufio.NewReader(must(follow.StdoutPipe())(t))
	require.NoError(t, follow.Start())
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()
	s.awaitRequests(1)
	s.watchTake("disk")
	for line := range strings.Lines(s.chain()) {
		assert.Equal(t, line, must(lines.ReadString('\n'))(t))
	}

	assert.Equal(t, s.OK("chain", "verify", s.Path("chain.jsonl"), "--key", key), auditor.OK("chain", "verify", "--key", key))
	assert.Equal(t, s.OK("report", "--chain", s.Path("chain.jsonl"), "--key", key), auditor.OK("report", "--key", key))
	assert.Equal(t, 2, auditor.Run("chain", "verify").Status, "a server does not vouch for itself")
	assert.Equal(t, 6, auditor.Run("chain", "verify", "--key", s.Path("keys", "signer.pub")).Status)
	assert.Equal(t, 3, s.Client(s.worker).Run("chain", "verify", "--key", key).Status)

	liar := proxy(t, func(r request) reply {
		answer := s.send(r)
		answer.body = strings.Replace(answer.body, "Check disk", "Check fans", 1)
		return answer
	})
	for _, command := range [][]string{{"chain", "verify"}, {"report"}} {
		assert.Equal(t, 6, auditor.Run(append(command, "--key", key, "--server", liar)...).Status)
	}
}

func TestClientKeepsItsTokenToItsServer(t *testing.T) {
	t.Parallel()
	sh := testkit.NewShell(t).With("IRIN_TOKEN=irin_hush")
	elsewhere := proxy(t, func(request) reply {
		t.Error("a redirect was followed")
		return reply{status: http.StatusOK, body: "{}"}
	})
	for answer, want := range map[*reply]string{
		{status: http.StatusTemporaryRedirect, header: http.Header{"Location": {elsewhere}}}:               "answered 307",
		{status: http.StatusOK, body: "<html>"}:                                                            "not irin's",
		{status: http.StatusForbidden, body: `{"error":"forbidden","detail":"\u001b[2J","hint":"\u001b"}`}: `\x1b[2J`,
		{status: http.StatusForbidden, body: `{"error":"a\u001b[2Jb"}`}:                                    "answered 403",
	} {
		result := sh.Run("status", "--server", proxy(t, func(request) reply { return *answer }))
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Stderr, "\x1b")
		assert.NotContains(t, result.Stderr, "hush")
	}
}
