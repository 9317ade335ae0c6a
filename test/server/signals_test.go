package server_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

func hangUp(t *testing.T, server *testkit.Server, logged string) {
	t.Helper()
	server.Signal(syscall.SIGHUP)
	testkit.Await(t, logged, func() bool { return strings.Contains(server.Log(), logged) })
}

func TestHangupReloadsTheCertificate(t *testing.T) {
	t.Parallel()
	sh := frozen(t)
	own := filepath.Join(sh.Work, "own")
	certify(t, own)
	server := sh.Serve("--tls-cert", "own.crt", "--tls-key", "own.key")
	auditor := server.Client(sh.Token("auditor"))
	require.NoError(t, os.Rename(own+".crt", own+".old"))
	require.NoError(t, os.Remove(own+".key"))
	hangUp(t, server, "the old one stays")
	auditor.OK("status", "--ca-file", "own.old")

	certify(t, own)
	hangUp(t, server, "reloaded the certificate")
	auditor.OK("status", "--ca-file", "own.crt")
	assert.Equal(t, 1, auditor.Run("status", "--ca-file", "own.old").Status)
}

func TestNeitherHangupNorAnIgnoredInterruptEndsTheServer(t *testing.T) {
	t.Parallel()
	sh := frozen(t)
	s := siteOf(t, sh, sh.ServeUnder(func(cmd *exec.Cmd) testkit.Result {
		cmd.Args[2] = `trap "" INT; ` + cmd.Args[2]
		return sh.Finish(cmd)
	}))
	s.Signal(syscall.SIGINT)
	hangUp(t, s.Server, "no certificate to reload")
	assert.Equal(t, "200", s.send(get("/healthz")).outcome())
	assert.NotContains(t, s.Log(), "shutting down")
}

func TestAWrongMethodIsToldTheRightOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, c := range []struct{ method, path, allow string }{
		{http.MethodGet, "/v1/outbox/claim", "POST"},
		{http.MethodDelete, "/mcp", "POST"},
		{http.MethodPost, "/healthz", "GET, HEAD"},
		{http.MethodPut, "/metrics", "GET, HEAD"},
		{http.MethodPost, "/watch/outbox/acme", "GET, HEAD"},
		{http.MethodPut, "/watch/outbox/x/nack", "GET, HEAD, POST"},
	} {
		r := get(c.path).as(s.worker)
		r.method = c.method
		answer := s.send(r)
		assert.Equal(t, "405 method_not_allowed", answer.outcome(), c.path)
		assert.Equal(t, c.allow, answer.header.Get("Allow"), c.path)
	}
	assert.Equal(t, "404 not_found", s.send(get("/v1/nothing").as(s.worker)).outcome())
}
