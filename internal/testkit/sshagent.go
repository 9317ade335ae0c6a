package testkit

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/agent"
)

// An SSHAgent is OpenSSH's agent, with a folder of its own for its socket and keys. It ends with its test.
type SSHAgent struct {
	Dir     string
	t       testing.TB
	user    *syscall.Credential
	process *exec.Cmd
}

// StartSSHAgent starts an agent, and gives it a new key for each name. It turns down every confirmation.
func StartSSHAgent(t testing.TB, keys ...string) *SSHAgent {
	t.Helper()
	return StartSSHAgentAs(t, os.Geteuid(), keys...)
}

// StartSSHAgentAs is [StartSSHAgent] for an agent of any user.
func StartSSHAgentAs(t testing.TB, user int, keys ...string) *SSHAgent {
	t.Helper()
	Need(t, "ssh-agent")
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	require.NoError(t, err)
	a := &SSHAgent{Dir: dir, t: t}
	t.Cleanup(func() { a.Kill(); _ = os.RemoveAll(dir) })
	if user != os.Geteuid() {
		if err := os.Chown(dir, user, user); err != nil {
			Unavailable(t, "there is no other user to become: %v", err)
		}
		a.user = &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}
	}
	for _, name := range keys {
		a.run(a.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "the "+name+" key", "-f", name))
	}
	a.Start(keys...)
	return a
}

// Socket returns the path of the agent's socket.
func (a *SSHAgent) Socket() string { return filepath.Join(a.Dir, "socket") }

// Env returns the variable that names the agent.
func (a *SSHAgent) Env() string { return "SSH_AUTH_SOCK=" + a.Socket() }

// Public returns the path of a key's .pub file.
func (a *SSHAgent) Public(name string) string { return filepath.Join(a.Dir, name+".pub") }

// Start starts the agent again after [SSHAgent.Kill], with some of its keys.
func (a *SSHAgent) Start(keys ...string) {
	a.t.Helper()
	_ = os.Remove(a.Socket())
	a.process = a.command("ssh-agent", "-D", "-a", a.Socket())
	a.process.Env = append(a.process.Env, "SSH_ASKPASS=false")
	require.NoError(a.t, a.process.Start())
	Await(a.t, "ssh-agent to listen", func() bool {
		conn, err := net.Dial("unix", a.Socket())
		return err == nil && conn.Close() == nil
	})
	if len(keys) > 0 {
		a.Add(keys...)
	}
}

// Add runs ssh-add in the agent's folder.
func (a *SSHAgent) Add(args ...string) {
	a.t.Helper()
	a.run(a.command("ssh-add", args...))
}

// Lock does what `ssh-add -x` does, without a terminal.
func (a *SSHAgent) Lock() {
	a.t.Helper()
	conn, err := net.Dial("unix", a.Socket())
	require.NoError(a.t, err)
	defer func() { _ = conn.Close() }()
	require.NoError(a.t, agent.NewClient(conn).Lock([]byte("password")))
}

// Signal sends a signal to the agent.
func (a *SSHAgent) Signal(signal syscall.Signal) {
	a.t.Helper()
	require.NoError(a.t, a.process.Process.Signal(signal))
}

// Kill ends the agent, and leaves its socket behind.
func (a *SSHAgent) Kill() {
	if a.process != nil && a.process.Process != nil {
		_ = a.process.Process.Kill()
		_ = a.process.Wait()
	}
	a.process = nil
}

func (a *SSHAgent) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = a.Dir, &syscall.SysProcAttr{Credential: a.user}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + a.Dir, "SSH_ASKPASS_REQUIRE=force", a.Env()}
	return cmd
}

func (a *SSHAgent) run(cmd *exec.Cmd) {
	a.t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(a.t, err, "%s", out)
}
