package testkit

import (
	"bytes"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Process is a command that a test has started. It is killed if it outlives the test.
type Process struct {
	t       testing.TB
	Cmd     *exec.Cmd
	printed lockedBuffer
	ended   chan struct{}
}

// Start starts a command, and gathers its stdout and stderr.
func (sh *Shell) Start(cmd *exec.Cmd) *Process {
	sh.T.Helper()
	p := &Process{t: sh.T, Cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.printed, &p.printed
	require.NoError(sh.T, cmd.Start())
	go func() { _ = cmd.Wait(); close(p.ended) }()
	sh.T.Cleanup(func() { _ = cmd.Process.Kill(); <-p.ended })
	return p
}

// Printed returns what the process has printed so far.
func (p *Process) Printed() string {
	p.printed.mu.Lock()
	defer p.printed.mu.Unlock()
	return p.printed.buffer.String()
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal syscall.Signal) *Process {
	p.t.Helper()
	require.NoError(p.t, p.Cmd.Process.Signal(signal))
	return p
}

// Wait returns the process's exit status, or -1 for a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(5 * time.Minute):
		require.FailNow(p.t, "it hangs", "%q: %s", p.Cmd.Args, p.Printed())
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Exits requires the process to end with a status, and returns all that it printed.
func (p *Process) Exits(status int) string {
	p.t.Helper()
	require.Equal(p.t, status, p.Wait(), "%q: %s", p.Cmd.Args, p.Printed())
	return p.Printed()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}
