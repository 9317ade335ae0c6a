package custody_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/testkit"
)

// relay returns a shell whose agent passes on so many requests to the site's, and gives answer to the rest.
func (s site) relay(honest int, answer []byte) *testkit.Shell {
	listener, err := net.Listen("unix", filepath.Join(s.agent.Dir, "relay"))
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _ = listener.Close() })
	frame := func(r io.Reader) []byte {
		var size uint32
		_ = binary.Read(r, binary.BigEndian, &size)
		body, _ := io.ReadAll(io.LimitReader(r, int64(size)))
		return body
	}
	go func() {
		for ; ; honest-- {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request, reply := frame(conn), answer
			if agent, err := net.Dial("unix", s.agent.Socket()); err == nil {
				if honest > 0 {
					_, _ = agent.Write(ssh.Marshal(struct{ Body []byte }{request}))
					reply = frame(agent)
				}
				_ = agent.Close()
			}
			if reply != nil {
				_, _ = conn.Write(ssh.Marshal(struct{ Body []byte }{reply}))
			}
			_ = conn.Close()
		}
	}()
	return s.With("SSH_AUTH_SOCK=" + listener.Addr().String())
}

func TestAFailingAgentIsNamedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	forged := ssh.Marshal(struct {
		Signature []byte `sshtype:"14"`
	}{ssh.Marshal(ssh.Signature{Format: ssh.KeyAlgoED25519, Blob: make([]byte, ed25519.SignatureSize)})})
	for cause, spoil := range map[string]func(site) *testkit.Shell{
		"names no ssh-agent":     func(s site) *testkit.Shell { return s.With("SSH_AUTH_SOCK=") },
		"no ssh-agent answers":   func(s site) *testkit.Shell { s.agent.Kill(); return s.Shell },
		"does not have that key": func(s site) *testkit.Shell { s.agent.Add("-d", "log"); return s.Shell },
		"is locked":              func(s site) *testkit.Shell { s.agent.Lock(); return s.Shell },
		"refused to sign":        func(s site) *testkit.Shell { s.agent.Add("-c", "log"); return s.Shell },
		"did not answer":         func(s site) *testkit.Shell { s.agent.Signal(syscall.SIGSTOP); return s.Shell },
		// These pass the check, and fail at the seal.
		"hung up":         func(s site) *testkit.Shell { return s.relay(1, nil) },
		"makes no sense":  func(s site) *testkit.Shell { return s.relay(1, []byte("garbage")) },
		"does not verify": func(s site) *testkit.Shell { return s.relay(1, forged) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			submit(s.Shell, "disk")
			before, sh := read(t, s.Path("chain.jsonl")), spoil(s)
			unavailable(t, sh.Run("claim"), cause)
			assert.Equal(t, before, read(t, s.Path("chain.jsonl")))
			assert.Zero(t, row(sh).Attempts)

			s.agent.Kill()
			s.agent.Start(roles...)
			s.OK("claim")
		})
	}
}

// If each of these writers waited under the lock, the last ones would fail with lock_timeout.
func TestWritersDoNotQueueBehindAHungAgent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := submit(s.Shell, "disk")
	s.agent.Signal(syscall.SIGSTOP)
	var writers sync.WaitGroup
	for range 14 {
		writers.Go(func() { unavailable(t, s.Run("claim"), "did not answer") })
	}
	for _, reader := range []string{"status", "outbox list", "outbox show " + id, "runs list", "key list", "inbox", "spend", "report", "chain verify"} {
		assert.NotContains(t, s.Run(strings.Fields(reader)...).Stderr, "irin:", reader)
	}
	writers.Wait()
}

func TestAServerOutlastsItsAgent(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"files", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			token := s.Token("operator")
			var flags []string
			if backend == "postgres" {
				pg := testkit.StartPostgres(t)
				flags = []string{"--postgres", pg.URL(pg.Address, "postgres")}
				s.Start(s.Program(filepath.Join(s.Bin, "irind"), append([]string{"import"}, flags...)...)).Exits(0)
			}
			s.agent.Kill()
			server := s.Serve(flags...)
			remote := server.Client(token)
			write := func() (int, string) {
				req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/tokens/create", strings.NewReader(`{"role":"auditor"}`))
				require.NoError(t, err)
				req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Irin-Secret": {rand.Text() + rand.Text()}}
				answer, err := http.DefaultClient.Do(req)
				require.NoError(t, err)
				defer answer.Body.Close()
				body, _ := io.ReadAll(answer.Body)
				return answer.StatusCode, string(body)
			}
			for range 2 {
				status, body := write()
				assert.Equal(t, http.StatusServiceUnavailable, status, body)
				assert.Contains(t, body, "no ssh-agent answers")
				assert.NotContains(t, body, s.agent.Dir)
				remote.OK("status")
				remote.OK("chain", "verify", "--key", s.agent.Public("log"))

				s.agent.Start(roles...)
				status, body = write()
				assert.Equal(t, http.StatusOK, status, body)
				remote.OK("chain", "checkpoint")
				s.agent.Kill()
			}
		})
	}
}
