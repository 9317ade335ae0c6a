package mcp_test

import (
	"bufio"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

func TestOpenRunsAreGivenBackWhenTheClientGoes(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(cmd *exec.Cmd, stdin, stdout io.Closer) error{
		"stdin ends":       func(_ *exec.Cmd, stdin, _ io.Closer) error { return stdin.Close() },
		"both pipes break": func(_ *exec.Cmd, _, stdout io.Closer) error { return stdout.Close() }, // the client then closes stdin
		"SIGTERM":          func(cmd *exec.Cmd, _, _ io.Closer) error { return cmd.Process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := testkit.NewStore(t)
			cmd := irindMCP(sh)
			cmd.Stderr = os.Stderr
			stdin, err := cmd.StdinPipe()
			require.NoError(t, err)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			a := connect(t, &sdk.IOTransport{Reader: stdout, Writer: stdin}, "")

			open, cancelled := submit(sh), submit(sh)
			run := a.take()
			a.take()
			sh.OK("outbox", "cancel", cancelled)
			// A take that is still waiting neither holds up the end nor gets what is given back.
			waiting := a.startWaiting()
			a.ok("say", args{Run: run})
			hung := time.AfterFunc(40*time.Second, func() { _ = cmd.Process.Kill() })
			defer hung.Stop()
			require.NoError(t, leave(cmd, stdin, stdout))
			assert.True(t, (<-waiting).failed)
			require.NoError(t, cmd.Wait())

			row := show(sh, open)
			assert.Equal(t, client.Staged, row.Status)
			assert.Equal(t, "the agent's client went away", row.Run.Reason)
			assert.EqualValues(t, 1, row.Attempts)
		})
	}
}

func TestFlagsSayWhatIsTaken(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	submit(sh, "--topic", "research")
	submit(sh, "--tenant", "other")
	id := submit(sh, "--tenant", "other", "--topic", "research")
	a := overStdio(t, sh, "--tenant", "other", "--topic", "research", "--worker", "reviewer")
	run := a.take()
	assert.Equal(t, "reviewer", show(sh, id).Run.Worker)
	assert.False(t, a.ok("take", args{}).Taken)
	overStdio(t, sh, "--tenant", "other").refused(fault.InvalidHandle, "read_document", args{Run: run, Name: "plan"})
}

func TestAnUntrustedSignersOrderIsNotShown(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	id := submit(sh)
	a := overStdio(t, sh.Serve().Client(sh.Token("worker")), "--key", sh.Path("keys", "worker.pub"))
	assert.NotContains(t, a.refused(fault.UnknownKey, "take", args{}), "Check the disk")
	assert.Equal(t, client.Staged, show(sh, id).Status)
}

func TestABadConfigurationFailsAtTheStart(t *testing.T) {
	t.Parallel()
	sh := testkit.NewShell(t)
	for code, flags := range map[fault.Code][]string{
		fault.NoStore:      nil,
		fault.OutOfRange:   {"--topic", "two words"},
		fault.Unauthorized: {"--server", testkit.NewStore(t).Serve().URL},
	} {
		result := sh.Finish(irindMCP(sh, flags...))
		assert.Equal(t, code.Exit(), result.Status)
		assert.Contains(t, result.Stderr, string(code))
		assert.Empty(t, result.Stdout)
	}
}

func TestOnlyIrindLinksTheSDK(t *testing.T) {
	t.Parallel()
	for program, links := range map[string]assert.ComparisonAssertionFunc{"irin": assert.NotContains, "irind": assert.Contains} {
		info, err := buildinfo.ReadFile(filepath.Join(testkit.Bin(t), program))
		require.NoError(t, err)
		links(t, info.String(), "modelcontextprotocol")
	}
}

const plainTake = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"take"}}` + "\n"

// rawStdio starts irind mcp, and returns its pipes once the handshake is done.
func rawStdio(t *testing.T, sh *testkit.Shell, flags ...string) (*exec.Cmd, io.WriteCloser, io.ReadCloser) {
	t.Helper()
	cmd := irindMCP(sh, flags...)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}`)
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return cmd, stdin, stdout
}

func TestATakeWhoseAnswerCannotBeWrittenCostsNoAttempt(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	id := submit(sh, "--tenant", "other", "--max-attempts", "1")
	cmd, stdin, stdout := rawStdio(t, sh, "--tenant", "other")
	require.NoError(t, stdout.Close())
	fmt.Fprintf(stdin, plainTake, 1)
	testkit.Await(t, "the claim", func() bool { return strings.Contains(sh.OK("chain", "events", "--json"), `"kind":"claim"`) })
	require.NoError(t, stdin.Close())
	require.NoError(t, cmd.Wait())
	row := show(sh, id)
	assert.Equal(t, client.Staged, row.Status)
	assert.Zero(t, row.Attempts)
}

// Each take is cancelled a little later than the one before, so that some are cancelled as they win.
func TestACancelledTakeIsAnsweredOrCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for _, remote := range []bool{false, true} {
		sh := testkit.NewStore(t)
		id, agent := submit(sh, "--max-attempts", "1"), sh
		if remote {
			agent = sh.Serve().Client(sh.Token("worker"))
		}
		cmd, stdin, stdout := rawStdio(t, agent)
		for i := 1; i <= 60; i++ {
			fmt.Fprintf(stdin, plainTake, i)
			time.Sleep(time.Duration(i) * 50 * time.Microsecond)
			fmt.Fprintf(stdin, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", i)
		}
		require.NoError(t, stdin.Close())
		answers, err := io.ReadAll(stdout)
		require.NoError(t, err)
		require.NoError(t, cmd.Wait())
		assert.EqualValues(t, strings.Count(string(answers), `"taken":true`), show(sh, id).Attempts, "remote: %v", remote)
	}
}
