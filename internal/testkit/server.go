package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Server is a running `irind serve`. It is killed when its test ends.
type Server struct {
	URL string

	sh     *Shell
	dir    string // of its stdout and stderr
	pid    int
	ended  chan struct{}
	status int
}

// Serve starts irind on the shell's store, and returns once it listens: on a free port of loopback,
// unless the flags give a --listen.
func (sh *Shell) Serve(flags ...string) *Server {
	sh.T.Helper()
	return sh.ServeUnder(sh.Finish, flags...)
}

// ServeUnder is [Shell.Serve] with another way to run a command to its end, such as [Shell.Intercept].
func (sh *Shell) ServeUnder(finish func(*exec.Cmd) Result, flags ...string) *Server {
	sh.T.Helper()
	s := &Server{sh: sh, dir: sh.T.TempDir(), ended: make(chan struct{})}
	if !strings.Contains(strings.Join(flags, " "), "--listen") {
		flags = append([]string{"--listen", "127.0.0.1:0"}, flags...)
	}
	// Its output goes to files, where it can be read while finish is still waiting.
	const script = `exec >"$0/stdout" 2>"$0/stderr"; echo $$; exec irind serve "$@"`
	go func() {
		defer close(s.ended)
		s.status = finish(sh.Program("sh", append([]string{"-c", script, s.dir}, flags...)...)).Status
	}()
	sh.T.Cleanup(func() { s.Stop(syscall.SIGKILL) })
	Await(sh.T, "irind to listen", func() bool {
		_, err := fmt.Sscanf(s.read("stdout"), "%d\n%s\n", &s.pid, &s.URL)
		return err == nil || s.hasEnded()
	})
	require.NotEmpty(sh.T, s.URL, "irind ended: %s", s.Log())
	return s
}

func (s *Server) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func (s *Server) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// Log returns what the server has logged so far.
func (s *Server) Log() string { return s.read("stderr") }

// Pid returns the server's process ID.
func (s *Server) Pid() int { return s.pid }

// Signal sends a signal to the server, unless it has ended.
func (s *Server) Signal(signal syscall.Signal) {
	if s.pid > 0 && !s.hasEnded() {
		_ = syscall.Kill(s.pid, signal)
	}
}

// Freeze returns once the server is suspended. Its threads run on for a moment after SIGSTOP is sent.
func (s *Server) Freeze() {
	s.Signal(syscall.SIGSTOP)
	Await(s.sh.T, "irind to be suspended", func() bool {
		pid, err := syscall.Wait4(s.pid, nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid == s.pid || err != nil
	})
}

// Stop sends a signal, waits for the server to end, and returns its exit status.
func (s *Server) Stop(signal syscall.Signal) int {
	s.Signal(signal)
	return s.Wait()
}

// Wait returns the server's exit status, once it has ended.
func (s *Server) Wait() int {
	<-s.ended
	return s.status
}

// Client returns a shell that has the server's URL and a token, and no store.
func (s *Server) Client(token string) *Shell {
	return s.sh.With("IRIN_SERVER="+s.URL, "IRIN_TOKEN="+token, "IRIN_DIR="+filepath.Join(s.dir, "no-store"))
}

// Token makes a token with a role and any further flags, and returns it.
func (sh *Shell) Token(role string, flags ...string) string {
	sh.T.Helper()
	return strings.TrimSpace(sh.OK(append([]string{"token", "create", "--role", role}, flags...)...))
}

// Await returns once a condition holds, and fails the test if that takes a minute.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	// Many conditions start a process or open a connection, so a long wait looks less often.
	for began := time.Now(); !holds(); time.Sleep(min(5*time.Millisecond+time.Since(began)/8, 100*time.Millisecond)) {
		require.Less(t, time.Since(began), time.Minute, "waited a minute for %s", what)
	}
}
