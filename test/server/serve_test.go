package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/testkit"
)

const awaitOne = `{"limit":1,"lease_ms":60000,"worker":"w","hand":"free","wait_ms":60000}`

func TestServesBesideLocalCommands(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	waiting := s.begin(post("/v1/outbox/claim", awaitOne).as(s.worker))
	s.awaitRequests(1)
	id := s.order("disk")
	row := testkit.One[client.Entries](t, (<-waiting).body).Entries[0].Row
	s.OK("outbox", "ack", id, "--handle", row.WorkerProvenance.OpaqueHandle)

	const each = 10
	s.stock(2 * each)
	taken := make(chan string, 2*each)
	for _, sh := range []*testkit.Shell{s.Shell, s.Client(s.worker)} {
		for range each {
			go func() { taken <- sh.Run("claim", "--json").Stdout }()
		}
	}
	ids := map[string]bool{}
	for range 2 * each {
		ids[testkit.One[client.Row](t, <-taken).InResponseTo] = true
	}
	assert.Len(t, ids, 2*each)
	s.OK("chain", "verify")
}

// interceptFlushes serves a site whose every flush of the chain is first put to decide.
func interceptFlushes(t *testing.T, decide func() error, flags ...string) *site {
	t.Helper()
	return interceptAll(t, func(call testkit.Call) error {
		if call.Op == testkit.Flush && filepath.Base(call.Path) == chain.ChainFile {
			return decide()
		}
		return nil
	}, flags...)
}

// interceptAll does so for every change to a file.
func interceptAll(t *testing.T, decide func(testkit.Call) error, flags ...string) *site {
	t.Helper()
	sh := frozen(t)
	return siteOf(t, sh, sh.ServeUnder(func(cmd *exec.Cmd) testkit.Result {
		result, _ := sh.Intercept(cmd, func(_ int, call testkit.Call) error { return decide(call) })
		return result
	}, flags...))
}

func TestRequestsShareAFlushAndWaitForIt(t *testing.T) {
	t.Parallel()
	const writers = 12
	var held atomic.Bool
	flushing, resume := make(chan struct{}, writers), make(chan struct{})
	s := interceptFlushes(t, func() error {
		if held.Load() {
			flushing <- struct{}{}
			select {
			case <-resume:
			case <-t.Context().Done():
			}
		}
		return nil
	}, "--max-requests", fmt.Sprint(writers+1))
	s.stock(writers + 1)
	// A token that the server knows goes straight to the queue for the lock.
	s.send(post("/v1/identity", "").as(s.worker))
	held.Store(true)
	answers := make(chan reply, writers+1)
	var full atomic.Bool
	claim := func() {
		answer := s.send(post("/v1/outbox/claim", claimOne).as(s.worker))
		for ; answer.status == 503; answer = s.send(post("/v1/outbox/claim", claimOne).as(s.worker)) {
			full.Store(true)
			time.Sleep(10 * time.Millisecond)
		}
		answers <- answer
	}
	go claim()
	<-flushing
	for range writers {
		go claim()
	}
	// The last few are turned away, once the others have all of their token's share.
	testkit.Await(t, "the claims to arrive", full.Load)

	flushes := 1
	for answered := 0; answered <= writers; {
		// The chain's text runs ahead of the flush that is being held, and no answer may.
		assert.Less(t, answered+len(answers), strings.Count(s.chain(), `"kind":"claim"`))
		resume <- struct{}{}
		for again := false; !again && answered <= writers; {
			select {
			case answer := <-answers:
				assert.Equal(t, "200", answer.outcome())
				answered++
			case <-flushing:
				again, flushes = true, flushes+1
			}
		}
	}
	assert.LessOrEqual(t, flushes, writers/2)
}

func TestFailedFlushIsNoSuccess(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	s := interceptFlushes(t, func() error {
		if failing.Load() {
			return syscall.EIO
		}
		return nil
	})
	s.order("disk")
	s.order("fan")
	claim := post("/v1/outbox/claim", claimOne).as(s.worker)
	failing.Store(true)
	assert.Equal(t, "500 io_error", s.send(claim).outcome())
	failing.Store(false)
	assert.Equal(t, "200", s.send(claim).outcome())
	assert.Equal(t, 1, strings.Count(s.chain(), `"kind":"claim"`))
	s.OK("chain", "verify")
}

func TestShutdownEndsWaitsAndFinishesWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	begun, gate := filepath.Join(s.Work, "begun"), filepath.Join(s.Work, "gate")
	require.NoError(t, syscall.Mkfifo(gate, 0o600))
	s.OK("config", "set", "gate.command", ": >'"+begun+"'; cat '"+gate+"'")
	id, handle := s.watchTake("disk")
	ack := s.begin(watch(id+"/worker_ack", holding(handle)).as(s.worker))
	poll := s.begin(post("/v1/outbox/claim", awaitOne).as(s.worker))
	s.awaitRequests(2)
	testkit.Await(t, "the gate", func() bool { _, err := os.Stat(begun); return err == nil })

	s.Signal(syscall.SIGTERM)
	ended := <-poll
	assert.Equal(t, "503 unavailable", ended.outcome())
	assert.Equal(t, "1", ended.header.Get("Retry-After"))
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.Equal(t, "204", (<-ack).outcome())
	assert.Zero(t, s.Wait())
	assert.Equal(t, client.Acked, s.row(id).Status)
}

func TestLogsHoldNoSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--verbose", "--json")
	secrets := []string{s.producer, s.worker, s.auditor, s.operator, "irin_wrong", "host-3 is old"}
	s.tour(func(r request) reply {
		s.send(r.as("irin_wrong"))
		s.send(r.withJSON(r.json() + "}"))
		s.send(get("/" + s.operator + "?token=" + s.operator))
		for _, secret := range append(handleMember.FindAllString(r.json(), -1), r.header.Get(client.SecretHeader)) {
			if secret = strings.Trim(strings.TrimPrefix(secret, `"handle":`), `"`); secret != "" {
				secrets = append(secrets, secret)
			}
		}
		return s.send(r)
	})
	metrics := s.send(get("/metrics").as(s.auditor)).body
	require.Zero(t, s.Stop(syscall.SIGINT))
	type line struct {
		Route  string `json:"route"`
		Status int    `json:"status"`
		Token  string `json:"token"`
	}
	assert.Contains(t, testkit.Lines[line](t, s.Log()), line{"/v1/outbox/claim", 200, chain.Sum([]byte(s.worker)).String()[:16]})
	public := s.Log() + metrics + s.chain()
	for _, secret := range secrets {
		assert.NotContains(t, public, secret)
	}
}

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.JSONEq(t, `{"ok":true}`, s.send(get("/healthz")).body)
	s.order("fan", "--tenant", "beta")
	s.watchTake("disk")
	s.send(get("/watch/outbox/acme"))
	metrics := s.send(get("/metrics").as(s.auditor)).body
	for _, line := range []string{
		`irin_requests_total{route="/watch/outbox/claim",status="200"} 1`, `irin_requests_total{route="/watch/outbox/{tenant}",status="401"} 1`,
		`irin_request_seconds_count{route="/healthz"} 1`, `irin_requests_in_flight 1`, `irin_chain_records 12`,
		`irin_directives{status="staged"} 1`, `irin_directives{status="claimed"} 1`,
	} {
		assert.Contains(t, metrics, "\n"+line+"\n")
	}

	require.NoError(t, os.Remove(s.Path(chain.ChainFile)))
	assert.Equal(t, "503 unavailable", s.send(get("/healthz")).outcome())
	for _, r := range []request{get("/healthz"), get("/watch/outbox/pubkey"), post("/v1/identity", "").as("irin_wrong")} {
		assert.NotContains(t, s.send(r).body, s.Dir, "a stranger is told of the machine")
	}
}

// certify writes NAME.crt and NAME.key, for 127.0.0.1.
func certify(t *testing.T, name string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	require.NoError(t, os.WriteFile(name+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	require.NoError(t, keyfile.WriteSigner(name+".key", private))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	sh := frozen(t)
	certify(t, filepath.Join(sh.Work, "own"))
	certify(t, filepath.Join(sh.Work, "other"))
	server := sh.Serve("--tls-cert", "own.crt", "--tls-key", "own.key")
	auditor := server.Client(sh.Token("auditor"))
	assert.True(t, strings.HasPrefix(server.URL, "https://127.0.0.1:"), server.URL)
	assert.Equal(t, sh.OK("status", "--json"), auditor.OK("status", "--json", "--ca-file", "own.crt"))
	result := auditor.Run("status", "--ca-file", "other.crt")
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "failed to verify certificate")
	assert.Equal(t, 1, auditor.Run("status", "--server", strings.Replace(server.URL, "https", "http", 1)).Status)
}

func TestServeRefuses(t *testing.T) {
	t.Parallel()
	sh := testkit.NewShell(t)
	// The port cannot be bound and there is no store, so nothing listens even if a refusal is missing.
	for flags, want := range map[string]string{
		"--listen 0.0.0.0:99999":                            "plain HTTP beyond loopback",
		"--listen :99999":                                   "plain HTTP beyond loopback",
		"--listen [::]:99999":                               "plain HTTP beyond loopback",
		"--listen 127.0.0.1:99999 --tls-cert a":             "go together",
		"--listen 127.0.0.1:99999 --tls-cert a --tls-key b": "cannot be used",
		"--listen 127.0.0.1:99999 --max-requests 0":         "--max-requests",
	} {
		result := sh.Finish(sh.Program(filepath.Join(sh.Bin, "irind"), strings.Fields("serve "+flags)...))
		assert.Equal(t, 2, result.Status, flags)
		assert.Contains(t, result.Stderr, want, flags)
	}
}
