//go:build amd64 || arm64

package jobcontrol

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const inChild = "JOBCONTROL_TEST_CHILD"

// runHandler runs the handler once for SIGTSTP, as a thread does that was given the signal some time before.
func runHandler() {
	const resetHandler = 0x80000000 // SA_RESETHAND
	once := handlerAction()
	once.flags |= resetHandler
	sigaction(unix.SIGTSTP, &once, nil)
	runtime.LockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
}

func TestAStopIsMadeOnceHoweverLateItsHandlerRuns(t *testing.T) {
	for name, steps := range map[string][]func(){
		"in the hold":      {Hold, runHandler, Release},
		"after the hold":   {Hold, Release, runHandler},
		"in the next hold": {Hold, Release, Hold, runHandler, Release, Hold, Release},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(inChild) != "" {
				for _, step := range steps {
					step()
				}
				return
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), inChild+"=1")
			child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // An orphaned group would not be stopped.
			require.NoError(t, child.Start())
			wait := func() (status unix.WaitStatus) {
				_, err := unix.Wait4(child.Process.Pid, &status, unix.WUNTRACED, nil)
				require.NoError(t, err)
				return status
			}
			require.Equal(t, unix.SIGTSTP, wait().StopSignal())
			require.NoError(t, child.Process.Signal(unix.SIGCONT))
			assert.Equal(t, 0, wait().ExitStatus())
		})
	}
}
