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
		box := newSandbox(t, policy)
		var stdout, stderr bytes.Buffer
		cmd := shell(`cat /dev/stdin >/dev/stdout; echo oops >/dev/stderr; echo lost >/dev/null; exit 3`)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.Repeat([]byte("x"), 1<<20), &stdout, &stderr
		require.NoError(t, box.Start(cmd))
		assert.Equal(t, Exit{Code: 3}, wait(t, box))
		assert.Equal(t, 1<<20, stdout.Len())
		assert.Equal(t, "oops\n", stderr.String())
		assert.DirExists(t, box.Scratch())
	})
}

func TestUnreadInputAndUnwantedOutputBlockNothing(t *testing.T) {
	box := newSandbox(t, nil)
	cmd := shell(`head -c 1000000 /dev/zero`)
	cmd.Stdin = make([]byte, 1<<20)
	require.NoError(t, box.Start(cmd))
	assert.Equal(t, Exit{}, wait(t, box))
}

func TestEnvironmentIsOnlyWhatWasGiven(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box := newSandbox(t, policy)
		out := succeed(t, box, Command{Args: []string{"/usr/bin/env"}, Env: []string{"A=1", "HOME=/elsewhere", "A=\xff", "PATH="}})
		assert.Equal(t, "A=\xff\nHOME="+box.Scratch()+"\nPATH=\nTMPDIR="+box.Scratch()+"\n", out)
	})
}

func TestWorkingFolder(t *testing.T) {
	box := newSandbox(t, nil)
	assert.Equal(t, box.Scratch()+"\n", succeed(t, box, command("pwd")))

	dir := tree(t)
	writeFile(t, dir+"/where", "#!/bin/sh\npwd -P\n", 0o700)
	cmd := command("./where")
	cmd.Dir = dir
	assert.Equal(t, dir+"\n", succeed(t, newSandbox(t, nil), cmd))

	t.Chdir(dir)
	box = newSandbox(t, nil)
	assert.Equal(t, box.Scratch()+"\n", succeed(t, box, command("./where")))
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
			box := newSandbox(t, policy)
			err := box.Start(tc.cmd)
			require.ErrorContains(t, err, tc.text)
			if tc.is != nil {
				require.ErrorIs(t, err, tc.is)
			}
			_, err = box.Wait()
			require.ErrorContains(t, err, "not started")
		}
	})
}

func TestASandboxRunsOneCommand(t *testing.T) {
	box := newSandbox(t, nil)
	succeed(t, box, command("true"))
	require.ErrorContains(t, box.Start(command("true")), "already")

	box = newSandbox(t, nil)
	require.NoError(t, box.Close())
	box.Stop(0)
	require.ErrorContains(t, box.Start(command("true")), "already")
}

func TestNothingStartsInAStoppedSandbox(t *testing.T) {
	box := newSandbox(t, nil)
	box.Stop(math.MaxInt64)
	require.ErrorIs(t, box.Start(command("true")), ErrStopped)

	box = newSandbox(t, nil)
	box.KillAt(-time.Second)
	require.ErrorIs(t, box.Start(command("true")), ErrStopped)
}

func TestStopTerminates(t *testing.T) {
	box := newSandbox(t, nil)
	start(t, box, command("sleep", "60"))
	box.Stop(time.Hour)
	assert.Equal(t, Exit{Code: -1, Signal: syscall.SIGTERM}, wait(t, box))
}

func TestGraceCanOnlyBeShortened(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box := newSandbox(t, policy)
		out := start(t, box, shell(`trap 'echo term' TERM; echo ready; while :; do sleep 60 & wait || :; done`))
		readLine(t, out)
		box.KillAt(time.Minute)
		box.Stop(time.Hour)
		require.Equal(t, "term", readLine(t, out))

		const grace = 50 * time.Millisecond
		began := time.Now()
		box.Stop(grace)
		box.Stop(time.Hour)
		assert.Equal(t, killed(), wait(t, box))
		assert.WithinRange(t, time.Now(), began.Add(grace), began.Add(patience))
	})
}

func TestKillAtMovesBothWays(t *testing.T) {
	box := newSandbox(t, nil)
	box.KillAt(0)
	box.KillAt(time.Hour)
	start(t, box, command("sleep", "60"))
	const limit = 50 * time.Millisecond
	began := time.Now()
	box.KillAt(limit)
	assert.Equal(t, killed(), wait(t, box))
	assert.WithinRange(t, time.Now(), began.Add(limit), began.Add(patience))
}

func TestCloseEndsARunningCommand(t *testing.T) {
	box := newSandbox(t, nil)
	start(t, box, command("sleep", "60"))
	go func() { assert.NoError(t, box.Close()) }()
	assert.Equal(t, killed(), wait(t, box))
}

func TestFailingWriterDoesNotHurtTheCommand(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	box, cmd := newSandbox(t, nil), shell(`head -c 1000000 /dev/zero`)
	cmd.Stdout = w
	require.NoError(t, box.Start(cmd))
	exit, err := box.Wait()
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Equal(t, Exit{}, exit)
}

func TestStuckWriterDoesNotHangWait(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	box, cmd := newSandbox(t, nil), shell(`echo unread; exit 4`)
	cmd.Stdout = w
	require.NoError(t, box.Start(cmd))
	exit, err := box.Wait()
	require.ErrorIs(t, err, ErrOutputCut)
	assert.Equal(t, Exit{Code: 4}, exit)
}

func TestCloseRemovesAnAwkwardTree(t *testing.T) {
	outside := tree(t, "kept")
	box := newSandbox(t, nil)
	info, err := os.Stat(box.Scratch())
	require.NoError(t, err)
	assert.Equal(t, fs.ModeDir|0o700, info.Mode())

	root, err := os.OpenRoot(box.Scratch())
	require.NoError(t, err)
	require.NoError(t, root.MkdirAll(strings.Repeat("longer-than-any-path/", 500), 0o700))
	require.NoError(t, root.Close())
	succeed(t, box, shell(`mkdir -p a/b/c; touch a/b/c/f; ln -s "$1" a/link; chmod 000 a/b/c a/b a .`, outside))

	require.NoError(t, box.Close())
	assert.NoDirExists(t, box.Scratch())
	assert.FileExists(t, filepath.Join(outside, "kept"))
}

func BenchmarkTrue(b *testing.B) {
	for name, policy := range map[string]*Policy{"confined": {Read: []string{"."}, Hide: []string{"store"}}, "unconfined": nil} {
		b.Run(name, func(b *testing.B) {
			if policy != nil {
				needConfinement(b)
			}
			for b.Loop() {
				box, err := Open(policy)
				require.NoError(b, err)
				require.NoError(b, box.Start(command("true")))
				_, err = box.Wait()
				require.NoError(b, err)
				require.NoError(b, box.Close())
			}
		})
	}
}
