package producer_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

const diskAlarm = `{"id":"disk","reason":"91% full"}` + "\n"

// watchedSite returns a site with the dispatcher enabled and a sentinel that prints the file
// "alarms", which holds the alarm that the file "reply" answers.
func watchedSite(t *testing.T) site {
	t.Helper()
	testkit.NeedSandbox(t)
	s := newSite(t).with(dispatcherOn)
	s.write("alarms", diskAlarm)
	s.OK("sentinel", "add", "probe", "--every", "1s", "--", "cat", "alarms")
	return s
}

// freeSite returns a watched site whose producer runs unarmed, at no charge.
func freeSite(t *testing.T) site {
	t.Helper()
	return watchedSite(t).with(bootGate...).set("charge_unit", "0")
}

func dispatchArgs(council string, flags []string) []string {
	return slices.Concat([]string{"dispatch"}, flags, []string{"--", "bash", "-c", council})
}

// once runs one round, with a line of bash as the council.
func (s site) once(council string, flags ...string) testkit.Result {
	return s.Run(dispatchArgs(council, append(flags, "--once"))...)
}

// costing returns a council that reports a cost, and gives a valid reply.
func costing(cost string) string { return `printf %s '` + cost + `' >"$IRIN_COST_FILE"; cat reply` }

// A running is a producer in the background.
type running struct {
	*exec.Cmd
	stderr bytes.Buffer
}

func (s site) start(council string, flags ...string) *running {
	s.t.Helper()
	r := &running{Cmd: s.Command(dispatchArgs(council, flags)...)}
	r.Stderr = &r.stderr
	require.NoError(s.t, r.Start())
	s.t.Cleanup(func() { _, _ = r.Process.Kill(), r.Wait() }) // both fail if it has ended
	return r
}

func (r *running) result() testkit.Result {
	_ = r.Wait() // the status says it
	return testkit.Result{Stderr: r.stderr.String(), Status: r.ProcessState.ExitCode()}
}

// stall starts a producer and returns once its council is running. That goes on with the rest of its
// script when the returned pipe is closed.
func (s site) stall(rest string, flags ...string) (*running, *os.File) {
	s.t.Helper()
	path := filepath.Join(s.Work, "stall")
	require.NoError(s.t, syscall.Mkfifo(path, 0o600))
	r := s.start("exec 3<stall; cat <&3; "+rest, append(flags, "--read", path)...)
	var pipe *os.File
	testkit.Await(s.t, "the council starts", func() bool {
		var err error
		pipe, err = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails until there is a reader
		return err == nil
	})
	s.t.Cleanup(func() { _ = pipe.Close() })
	require.NoError(s.t, os.Remove(path))
	return r, pipe
}
