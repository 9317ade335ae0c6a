package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// buildOutside builds a program of this repository as another module, and returns its path.
func buildOutside(t *testing.T, source string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds a program")
	}
	dir := t.TempDir()
	build(t, dir, `cp "$1/go.mod" "$1/go.sum" "$1/$3" .
		go mod edit -module example.com/worker -require "$2@v0.0.0" -replace "$2=$1"
		go build -o worker .`, testkit.Root(), "github.com/irin/irin", source)
	return filepath.Join(dir, "worker")
}

// An outbox is a store with irind on it.
type outbox struct {
	*testkit.Shell
	server *testkit.Server
	remote *testkit.Shell // has a worker's token, and no store
}

func newOutbox(t *testing.T) outbox {
	t.Helper()
	sh := testkit.NewStore(t)
	server := sh.Serve()
	return outbox{sh, server, server.Client(sh.Token("worker"))}
}

func (o outbox) submit(job string, flags ...string) string {
	args := append([]string{"submit", "--json", "--job", job, "--subject", "/"}, flags...)
	return testkit.One[client.Row](o.T, o.OK(args...)).ID.String()
}

func (o outbox) row(id string) client.Row {
	return testkit.One[client.Row](o.T, o.OK("outbox", "show", id, "--json"))
}

// ended waits for the end of the directive's first run.
func (o outbox) ended(id string) (row client.Row) {
	testkit.Await(o.T, "the run to end", func() bool {
		row = o.row(id)
		return row.Run != nil && row.Run.EndCause != nil
	})
	return row
}

// withLease has the worker take a short lease. Its usual one outlasts any test, so that no stall loses a run.
func (o outbox) withLease(lease string) outbox {
	o.remote = o.remote.With("LEASE=" + lease)
	return o
}

// start starts testdata/worker. The function that it returns waits for the worker to print a line.
func (o outbox) start(program string) (*exec.Cmd, func(line string)) {
	out, err := os.Create(filepath.Join(o.Work, "stdout"))
	require.NoError(o.T, err)
	cmd := o.remote.Program(program, o.Path("keys", "signer.pub"), o.Path("keys", "worker.pem"))
	cmd.Stdout, cmd.Stderr = out, o.T.Output()
	require.NoError(o.T, cmd.Start())
	o.T.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), out.Close() })
	return cmd, func(line string) {
		testkit.Await(o.T, "the worker to print "+line, func() bool {
			printed, _ := os.ReadFile(out.Name())
			return strings.Contains(string(printed), line+"\n")
		})
	}
}

func TestTheExampleWorkerDrainsItsTopic(t *testing.T) {
	t.Parallel()
	program, o := buildOutside(t, "examples/worker/main.go"), newOutbox(t)
	first, second, other := o.submit("df", "--topic", "disk"), o.submit("df", "--topic", "disk"), o.submit("df")
	require.NoError(t, os.Symlink(o.Path("keys", "signer.pub"), filepath.Join(o.Work, "signer.pub")))

	assert.Equal(t, testkit.Result{}, o.Finish(o.remote.Program(program)))
	assert.Contains(t, o.OK("outbox", "result", first), "Filesystem")
	assert.Equal(t, client.Acked, o.row(second).Status)
	assert.Zero(t, o.row(other).Attempts)
}

func TestAWorkerOfAnotherModule(t *testing.T) {
	t.Parallel()
	program := buildOutside(t, "test/install/testdata/worker/main.go")
	for name, test := range map[string]func(*testing.T, outbox){
		"renews its lease through a longer job": func(t *testing.T, o outbox) {
			id := o.submit("long")
			o.withLease("8s").start(program)
			row := o.ended(id)
			require.Equal(t, client.Acked, row.Status)
			assert.Equal(t, "at last", row.Account.Report)
			assert.EqualValues(t, 1, row.Attempts)
		},
		"is stopped by a cancel, and goes on": func(t *testing.T, o outbox) {
			id := o.submit("wait")
			_, prints := o.start(program)
			prints("started wait")
			o.OK("outbox", "cancel", id)
			prints("stopped: " + client.ErrCancelled.Error())
			assert.Equal(t, client.Acked, o.ended(o.submit("binary")).Status)
		},
		"is stopped at the ceiling": func(t *testing.T, o outbox) {
			id := o.submit("wait", "--ceiling", "1s")
			_, prints := o.start(program)
			prints("stopped: " + client.ErrCeiling.Error())
			assert.Equal(t, client.CauseCeiling, *o.ended(id).Run.EndCause)
		},
		"is stopped when the operator closes the run": func(_ *testing.T, o outbox) {
			id := o.submit("wait")
			_, prints := o.start(program)
			prints("started wait")
			o.OK("outbox", "ack", id, "--operator")
			prints("stopped: " + client.ErrLeaseLost.Error() + " (" + string(client.CauseOperatorAcked) + ")")
		},
		"is stopped when the server stays away": func(_ *testing.T, o outbox) {
			o.submit("wait")
			_, prints := o.withLease("2s").start(program)
			prints("started wait")
			o.server.Stop(syscall.SIGKILL)
			prints("stopped: " + client.ErrLeaseExpired.Error())
		},
		"signs a binary report with its artifact": func(t *testing.T, o outbox) {
			id := o.submit("binary", "--budget", "10", "--budget-unit", "steps")
			o.start(program)
			row := o.ended(id)
			assert.Equal(t, client.ByWorkerKey, row.Run.HandVouchedBy)
			assert.EqualValues(t, 7, row.Run.Spent)
			assert.Equal(t, "\xff\x00", o.OK("outbox", "result", id))
			assert.Equal(t, "noted", o.OK("runs", "artifact", id, "notes.txt"))
			o.OK("chain", "verify")
		},
		"is stopped when its token is revoked": func(t *testing.T, o outbox) {
			o.submit("wait")
			_, prints := o.start(program)
			prints("started wait")
			o.OK("token", "revoke", testkit.One[client.Token](t, o.OK("token", "list", "--json")).ID)
			prints("stopped: " + client.ErrUnauthorized.Error())
		},
		"gives a job back at once when it is shut down": func(t *testing.T, o outbox) {
			id := o.submit("wait")
			worker, prints := o.start(program)
			prints("started wait")
			require.NoError(t, worker.Process.Signal(os.Interrupt))
			require.NoError(t, worker.Wait())
			assert.Contains(t, o.ended(id).Run.Reason, "its worker was shut down")
			o.OK("claim")
		},
		"shuts down though the server hangs": func(t *testing.T, o outbox) {
			o.submit("wait")
			worker, prints := o.withLease("2s").start(program)
			prints("started wait")
			o.server.Freeze()
			defer o.server.Stop(syscall.SIGKILL)
			require.NoError(t, worker.Process.Signal(os.Interrupt))
			defer time.AfterFunc(time.Minute, func() { _ = worker.Process.Kill() }).Stop()
			require.NoError(t, worker.Wait())
		},
		"nacks an error, a panic and a report that is too large, and goes on": func(t *testing.T, o outbox) {
			o.start(program)
			for job, reason := range map[string]string{"fail": "no such disk", "panic": "panic: out of range", "huge": "256 MiB"} {
				run := o.ended(o.submit(job)).Run
				assert.Equal(t, client.CauseNacked, *run.EndCause)
				assert.Contains(t, run.Reason, reason)
			}
			assert.Equal(t, client.Acked, o.ended(o.submit("binary")).Status)
		},
		"delivers what it finishes during a shutdown": func(t *testing.T, o outbox) {
			id := o.submit("finish")
			worker, prints := o.start(program)
			prints("started finish")
			require.NoError(t, worker.Process.Signal(os.Interrupt))
			require.NoError(t, worker.Wait())
			assert.Equal(t, "just in time", o.row(id).Account.Report)
		},
		"releases a directive of a signer that it does not trust": func(t *testing.T, o outbox) {
			id := o.submit("fail")
			result := o.Finish(o.remote.Program(program, o.Path("keys", "worker.pub"), o.Path("keys", "worker.pem")))
			assert.Contains(t, result.Stderr, "unknown_key: directive "+id)
			assert.Empty(t, result.Stdout)
			assert.Equal(t, client.Staged, o.row(id).Status)
			assert.Zero(t, o.row(id).Attempts)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newOutbox(t))
		})
	}
}

func TestTheClientLinksNoStorageEngine(t *testing.T) {
	t.Parallel()
	ofChain := strings.Fields(build(t, testkit.Root(), "go list -deps ./chain"))
	linked := strings.Fields(build(t, testkit.Root(), "go list -deps ./client"))
	require.Contains(t, linked, "net/http")
	for _, path := range linked {
		assert.NotRegexp(t, `bbolt|jackc|irin/internal/(engine|service|serve|hand|cli)\b`, path)
		if strings.Contains(path, "flock") {
			assert.Contains(t, ofChain, path)
		}
	}
}
