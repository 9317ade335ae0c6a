package testkit

import (
	"os"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Freeze stops a child process at a moment when it does not hold the store's lock, which would stall
// every other command.
func (sh *Shell) Freeze(child *os.Process) {
	lock := flock.New(sh.Path("lock"))
	require.NoError(sh.T, lock.Lock())
	defer func() { require.NoError(sh.T, lock.Close()) }()
	require.NoError(sh.T, child.Signal(syscall.SIGSTOP))
	Await(sh.T, "the process to stop", func() bool {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, child.Pid, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil)
		return err == nil && info.Signo != 0
	})
}
