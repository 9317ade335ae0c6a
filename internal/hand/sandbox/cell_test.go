package sandbox

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStreamsAndExitCode(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		cell := newCell(t, policy)
		var stdout, stderr bytes.Buffer
		cmd := shell(`cat /dev/stdin >/dev/stdout; echo oops >/dev/stderr; echo lost >/dev/null; exit 3`)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.Repeat([]byte("x"), 1<<20), &stdout, &stderr
		require.NoError(t, cell.Start(cmd))
		assert.Equal(t, Exit{Code: 3}, wait(t, cell))
		assert.Equal(t, 1<<20, stdout.Len())
		assert.Equal(t, "oops\n", stderr.String())
		assert.DirExists(t, cell.Scratch())
	})
}

func TestUnreadInputAndUnwantedOutputBlockNothing(t *testing.T) {
	cell := newCell(t, nil)
	cmd := shell(`head -c 1000000 /dev/zero`)
	cmd.Stdin = make([]byte, 1<<20)
	require.NoError(t, cell.Start(cmd))
	assert.Equal(t, Exit{}, wait(t, cell))
}

func TestEnvironmentIsOnlyWhatWasGiven(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		cell := newCell(t, policy)
		out := succeed(t, cell, Command{Args: []string{"env"}, Env: []string{"A=1", "HOME=/elsewhere", "A=\xff"}})
		assert.Equal(t, "A=\xff\nHOME="+cell.Scratch()+"\nTMPDIR="+cell.Scratch()+"\n", out)
	})
}

func TestWorkingFolder(t *testing.T) {
	cell := newCell(t, nil)
	assert.Equal(t, cell.Scratch()+"\n", succeed(t, cell, command("pwd")))

	dir := tree(t)
	writeFile(t, dir+"/where", "#!/bin/sh\npwd -P\n", 0o700)
	cmd := command("./where")
	cmd.Dir = dir
	assert.Equal(t, dir+"\n", succeed(t, newCell(t, nil), cmd))

	t.Chdir(dir)
	cell = newCell(t, nil)
	assert.Equal(t, cell.Scratch()+"\n", succeed(t, cell, command("./where")))
}

func TestStartSaysWhy(t *testing.T) {
	dir := tree(t, "plain")
	writeFile(t, dir+"/orphaned", "#!/no/such/shell\n", 0o700)
	writeFile(t, dir+"/bare", "echo hello\n", 0o700)
	bothKinds(t, func(t *testing.T, policy *Policy) {
		for _, tc := range []struct {
			cmd  Command
			text string
			is   error
		}{
			{command(), "no command", nil},
			{command("no-such-program"), "not found on PATH", fs.ErrNotExist},
			{command(dir + "/absent"), "no such file", fs.ErrNotExist},
			{command(dir + "/plain"), "not an executable file", fs.ErrPermission},
			{Command{Args: []string{"plain"}, Env: []string{"PATH=" + dir}}, "not an executable file", fs.ErrPermission},
			{command(dir), "not an executable file", fs.ErrPermission},
			{command(dir + "/orphaned"), "interpreter is missing", fs.ErrNotExist},
			{command(dir + "/bare"), "#! line", syscall.ENOEXEC},
			{command("true", "a\x00b"), "NUL byte", syscall.EINVAL},
			{Command{Args: []string{"true"}, Dir: dir + "/plain"}, "working folder", syscall.ENOTDIR},
		} {
			cell := newCell(t, policy)
			err := cell.Start(tc.cmd)
			require.ErrorContains(t, err, tc.text)
			if tc.is != nil {
				require.ErrorIs(t, err, tc.is)
			}
			_, err = cell.Wait()
			require.ErrorContains(t, err, "not started")
		}
	})
}

func TestACellRunsOneCommand(t *testing.T) {
	cell := newCell(t, nil)
	succeed(t, cell, command("true"))
	require.ErrorContains(t, cell.Start(command("true")), "already")

	cell = newCell(t, nil)
	require.NoError(t, cell.Close())
	cell.Stop(0)
	require.ErrorContains(t, cell.Start(command("true")), "already")
}

func TestNothingStartsInAStoppedCell(t *testing.T) {
	cell := newCell(t, nil)
	cell.Stop(math.MaxInt64)
	require.ErrorIs(t, cell.Start(command("true")), ErrStopped)

	cell = newCell(t, nil)
	cell.KillAt(-time.Second)
	require.ErrorIs(t, cell.Start(command("true")), ErrStopped)
}

func TestStopTerminates(t *testing.T) {
	cell := newCell(t, nil)
	start(t, cell, command("sleep", "60"))
	cell.Stop(time.Hour)
	assert.Equal(t, Exit{Code: -1, Signal: syscall.SIGTERM}, wait(t, cell))
}

func TestGraceCanOnlyBeShortened(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		cell := newCell(t, policy)
		out := start(t, cell, shell(`trap 'echo term' TERM; echo ready; while :; do sleep 60 & wait || :; done`))
		readLine(t, out)
		cell.KillAt(time.Minute)
		cell.Stop(time.Hour)
		require.Equal(t, "term", readLine(t, out))

		const grace = 50 * time.Millisecond
		began := time.Now()
		cell.Stop(grace)
		cell.Stop(time.Hour)
		assert.Equal(t, killed(), wait(t, cell))
		assert.WithinRange(t, time.Now(), began.Add(grace), began.Add(patience))
	})
}

func TestKillAtMovesBothWays(t *testing.T) {
	cell := newCell(t, nil)
	cell.KillAt(0)
	cell.KillAt(time.Hour)
	start(t, cell, command("sleep", "60"))
	const limit = 50 * time.Millisecond
	began := time.Now()
	cell.KillAt(limit)
	assert.Equal(t, killed(), wait(t, cell))
	assert.WithinRange(t, time.Now(), began.Add(limit), began.Add(patience))
}

func TestCloseEndsARunningCommand(t *testing.T) {
	cell := newCell(t, nil)
	start(t, cell, command("sleep", "60"))
	go func() { assert.NoError(t, cell.Close()) }()
	assert.Equal(t, killed(), wait(t, cell))
}

func TestFailingWriterDoesNotHurtTheCommand(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	cell, cmd := newCell(t, nil), shell(`head -c 1000000 /dev/zero`)
	cmd.Stdout = w
	require.NoError(t, cell.Start(cmd))
	exit, err := cell.Wait()
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Equal(t, Exit{}, exit)
}

func TestStuckWriterDoesNotHangWait(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	cell, cmd := newCell(t, nil), shell(`echo unread; exit 4`)
	cmd.Stdout = w
	require.NoError(t, cell.Start(cmd))
	exit, err := cell.Wait()
	require.ErrorIs(t, err, ErrOutputCut)
	assert.Equal(t, Exit{Code: 4}, exit)
}

func TestCloseRemovesAnAwkwardTree(t *testing.T) {
	outside := tree(t, "kept")
	cell := newCell(t, nil)
	info, err := os.Stat(cell.Scratch())
	require.NoError(t, err)
	assert.Equal(t, fs.ModeDir|0o700, info.Mode())

	root, err := os.OpenRoot(cell.Scratch())
	require.NoError(t, err)
	require.NoError(t, root.MkdirAll(strings.Repeat("longer-than-any-path/", 500), 0o700))
	require.NoError(t, root.Close())
	succeed(t, cell, shell(`mkdir -p a/b/c; touch a/b/c/f; ln -s "$1" a/link; chmod 000 a/b/c a/b a .`, outside))

	require.NoError(t, cell.Close())
	assert.NoDirExists(t, cell.Scratch())
	assert.FileExists(t, filepath.Join(outside, "kept"))
}

func BenchmarkTrue(b *testing.B) {
	for name, policy := range map[string]*Policy{"confined": {Read: []string{"."}, Hide: []string{"store"}}, "unconfined": nil} {
		b.Run(name, func(b *testing.B) {
			if policy != nil {
				needConfinement(b)
			}
			for b.Loop() {
				cell, err := Open(policy)
				require.NoError(b, err)
				require.NoError(b, cell.Start(command("true")))
				_, err = cell.Wait()
				require.NoError(b, err)
				require.NoError(b, cell.Close())
			}
		})
	}
}
