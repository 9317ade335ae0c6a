package durability

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/testkit"
)

// asJob gives a command a process group, as a shell does. The kernel does not stop an orphaned one.
func asJob(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// awaitStop returns the signal that a child stopped for, as its shell would learn it.
func awaitStop(t testing.TB, pid int) syscall.Signal {
	var status syscall.WaitStatus
	testkit.Await(t, "the process stops", func() bool {
		got, err := syscall.Wait4(pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return got == pid || err != nil
	})
	return status.StopSignal()
}

// awaitIdle waits until no thread of a process can run. The kernel gives a signal to any one of
// them, and on a busy machine the others could finish the command before that one has its turn.
func awaitIdle(t testing.TB, pid int) {
	testkit.Await(t, "the signal is taken", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path)
			return bytes.Contains(status, []byte("State:\tR"))
		})
	})
}

func (s site) unlocked() bool {
	lock := flock.New(s.Path(chain.ChainFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryLock()
	assert.NoError(s.T, err)
	assert.NoError(s.T, lock.Unlock())
	return free
}

// signalInCommit runs a command, and sends it signals as it is about to flush the chain.
func (s site) signalInCommit(cmd *exec.Cmd, sent chan<- int, signals ...syscall.Signal) testkit.Result {
	result, _ := s.Intercept(asJob(cmd), func(_ int, call testkit.Call) error {
		if call == (testkit.Call{Op: testkit.Flush, Path: s.Path(chain.ChainFile)}) {
			pid := s.holderPID()
			for _, signal := range signals {
				if assert.NotZero(s.T, pid) { // which would be the test's own group
					assert.NoError(s.T, syscall.Kill(pid, signal))
					awaitIdle(s.T, pid)
				}
			}
			sent <- pid
		}
		return nil
	})
	return result
}

// holderPID reads the ID that a command has noted for itself.
func (s site) holderPID() (pid int) {
	text, err := os.ReadFile(s.Work + "/pid")
	if assert.NoError(s.T, err) {
		_, err = fmt.Sscan(string(text), &pid)
		assert.NoError(s.T, err)
	}
	return pid
}

const notedClaim = "echo $$ >pid; exec irin claim"

func TestAStopWaitsUntilTheLockIsReleased(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU} {
		s, sent, ended := usedSite(t), make(chan int, 1), make(chan testkit.Result, 1)
		go func() { ended <- s.signalInCommit(s.Program("sh", "-c", notedClaim), sent, signal) }()
		pid := <-sent
		require.Equal(t, signal, awaitStop(t, pid))
		assert.True(t, s.unlocked())
		require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
		result := <-ended
		require.Zero(t, result.Status, result.Stderr)
	}
}

func TestAStopThatIsIgnoredOrCalledOffDoesNotHappen(t *testing.T) {
	t.Parallel()
	for line, signals := range map[string][]syscall.Signal{
		"trap '' TSTP; " + notedClaim: {syscall.SIGTSTP},
		notedClaim:                    {syscall.SIGTSTP, syscall.SIGCONT},
	} {
		s := usedSite(t)
		result := s.signalInCommit(s.Program("sh", "-c", line), make(chan int, 1), signals...)
		require.Zero(t, result.Status, result.Stderr)
	}
}

func TestAWaiterCanBeStopped(t *testing.T) {
	t.Parallel()
	s := usedSite(t)
	lock := flock.New(s.Path(chain.LockFile))
	require.NoError(t, lock.Lock())
	waiter := asJob(s.Command("claim"))
	require.NoError(t, waiter.Start())
	testkit.Await(t, "it waits for the lock", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return bytes.Contains(locks, fmt.Appendf(nil, " %d ", waiter.Process.Pid))
	})
	require.NoError(t, waiter.Process.Signal(syscall.SIGTSTP))
	require.Equal(t, syscall.SIGTSTP, awaitStop(t, waiter.Process.Pid))
	require.NoError(t, lock.Unlock())
	s.claim()
	require.NoError(t, waiter.Process.Signal(syscall.SIGCONT))
	require.NoError(t, waiter.Wait())
}

func TestATimeoutNamesTheHolder(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the lock's timeout")
	}
	t.Parallel()
	s, sent, ended := usedSite(t), make(chan int, 1), make(chan testkit.Result, 1)
	go func() {
		ended <- s.signalInCommit(s.Program("sh", "-c", notedClaim+" --worker secret"), sent, syscall.SIGSTOP)
	}()
	pid := <-sent
	result := s.Run("status")
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	require.Contains(t, result.Stderr, fmt.Sprintf(`process %d, "irin claim", which is stopped`, pid))
	require.Zero(t, (<-ended).Status)
}

// A terminal or a pipe that is not read would otherwise hold up every other command.
func TestNothingIsPrintedUnderTheLock(t *testing.T) {
	t.Parallel()
	s := indexedSite(t)
	pipe := s.Work + "/unread"
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	fd, err := syscall.Open(pipe, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, syscall.Close(fd)) }()
	for err == nil {
		_, err = syscall.Write(fd, make([]byte, 4096))
	}

	// A failure to write the index has a warning printed.
	failed, ended := make(chan struct{}), make(chan testkit.Result)
	noteFailure := sync.OnceFunc(func() { close(failed) })
	cmd := s.Program("sh", "-c", "exec irin submit --json "+s.file(proposals("new", 300))+" 2>unread")
	go func() {
		result, _ := s.Intercept(cmd, func(_ int, call testkit.Call) error {
			if call.Path != s.Path(index.File) {
				return nil
			}
			noteFailure()
			return syscall.ENOSPC
		})
		ended <- result
	}()
	<-failed
	s.claim()

	var printed []byte
	testkit.Await(t, "the warning is printed", func() bool {
		piece := make([]byte, 1<<20)
		n, _ := syscall.Read(fd, piece)
		printed = append(printed, piece[:max(n, 0)]...)
		return bytes.Contains(printed, []byte("warning"))
	})
	require.Zero(t, (<-ended).Status)
}
