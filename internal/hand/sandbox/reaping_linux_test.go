package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/testkit"
)

// daemonize leaves a process behind by a double fork and setsid, and prints the family's IDs.
const daemonize = `daemon=$(setsid sh -c 'sleep 60 >/dev/null & echo $!'); echo ` + testkit.PIDNamespace + ` $PPID $$ $daemon; `

// hop forks, leaves its session and exits as fast as it can, so that it is never where it was seen.
const hop = `use POSIX; $|=1; $end=time+60; for ($n=0; time<$end; $n++) { print "hopping\n" if $n==50; _exit(0) if fork; setsid }`

type family struct{ reaper, command, daemon int }

func readFamily(t *testing.T, out *bufio.Reader) (f family) {
	t.Helper()
	line := readLine(t, out)
	var namespace int
	_, err := fmt.Sscan(line, &namespace, &f.reaper, &f.command, &f.daemon)
	require.NoError(t, err, line)
	for _, pid := range []*int{&f.reaper, &f.command, &f.daemon} {
		*pid = testkit.FindPID(namespace, *pid)
		require.Positive(t, *pid, line)
	}
	return f
}

// exists is true of a zombie too.
func exists(pid int) bool { return unix.Kill(pid, 0) == nil }

func (f family) isGone() bool { return !exists(f.command) && !exists(f.daemon) }

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

// bystander starts a child of the test that belongs to no sandbox.
func bystander(t *testing.T) int {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sleep", "60")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		assert.Equal(t, "signal: killed", cmd.ProcessState.String())
	})
	return cmd.Process.Pid
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestDaemonDiesWithTheCommand(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box := newSandbox(t, policy)
		f := readFamily(t, start(t, box, shell(`mkfifo go; `+daemonize+`cat go`)))
		require.NoError(t, os.WriteFile(box.Scratch()+"/go", nil, 0o600))
		assert.Equal(t, Exit{}, wait(t, box))
		assert.True(t, f.isGone())
		require.NoError(t, box.Close())
		assert.False(t, exists(f.reaper))
	})
}

func TestFastForkersDie(t *testing.T) {
	needProgram(t, "perl")
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box, cmd := newSandbox(t, policy), shell(`for i in 1 2 3; do perl -e "$1" & done; sleep 60`, hop)
		cmd.Resources.Processes = noLimit // The dead count too, and pile up whenever the reaper is held up.
		out := start(t, box, cmd)
		for range 3 {
			require.Equal(t, "hopping", readLine(t, out))
		}
		began := time.Now()
		box.Stop(0)
		assert.Equal(t, killed(), wait(t, box)) // a survivor would hold the pipe, and Wait would fail
		assert.Less(t, time.Since(began), patience/2, "they were left to the deadline")
	})
}

func TestDescendantsGetTheirGrace(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		box := newSandbox(t, policy)
		// The detached shell saves its work only once the command itself is gone.
		const saver = `trap 'while kill -0 $0 2>/dev/null; do :; done; echo saved; exit' TERM; echo ready; while :; do :; done`
		out := start(t, box, shell(`setsid sh -c "$1" $$ & wait`, saver))
		readLine(t, out)
		box.Stop(time.Hour)
		assert.Equal(t, Exit{Code: -1, Signal: unix.SIGTERM}, wait(t, box))
		assert.Equal(t, "saved", readLine(t, out))
	})
}

func TestLostReaperCostsOnlyItsOwnSandbox(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		other := bystander(t)
		var boxes [8]*Sandbox
		var families [8]family
		for i := range boxes {
			boxes[i] = newSandbox(t, policy)
			families[i] = readFamily(t, start(t, boxes[i], shell(daemonize+`touch file; sleep 60`)))
		}
		signals := []unix.Signal{unix.SIGKILL, unix.SIGKILL, unix.SIGSTOP}
		for i, sig := range signals {
			require.NoError(t, unix.Kill(families[i].reaper, sig))
		}
		for i, box := range boxes {
			if i >= len(signals) {
				assert.True(t, isRunning(families[i].command) && isRunning(families[i].daemon))
				continue
			}
			exit, err := box.Wait()
			require.ErrorIs(t, err, ErrReaperLost)
			assert.Equal(t, killed(), exit)
			assert.True(t, families[i].isGone())
		}
		assert.True(t, isRunning(other))
	})
}

func TestReaperOutlastsPoliteSignals(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, unix.SIGHUP, unix.SIGINT) // in case the tests were started with these ignored
	defer signal.Stop(caught)
	box := newSandbox(t, nil)
	out := succeed(t, box, shell(`for s in HUP INT QUIT TERM; do kill -$s $PPID; done; grep -E 'Sig(Ign|Blk)' /proc/self/status`))
	assert.Regexp(t, `^SigBlk:.*0000\nSigIgn:.*0000\n$`, out, "the command must not inherit deafness to them")
}

func init() { roles["caller"] = playCaller }

// playCaller runs a script in a sandbox and prints the scratch folder, the script's output and how it
// ended. At SIGINT it says so and carries on; at SIGUSR1 it sets a short deadline and freezes.
func playCaller(args []string) {
	var policy *Policy
	if args[0] == "true" {
		policy = &Policy{}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGUSR1)
	box, err := Open(policy)
	if err != nil {
		panic(err)
	}
	go func() {
		for sig := range signals {
			if sig == unix.SIGINT {
				fmt.Println("interrupted")
				continue
			}
			box.KillAt(100 * time.Millisecond)
			_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		}
	}()
	fmt.Println(box.Scratch())
	cmd := shell(args[1])
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	if err := box.Start(cmd); err != nil {
		panic(err)
	}
	fmt.Println(box.Wait())
	if err := box.Close(); err != nil {
		panic(err)
	}
}

type caller struct {
	pid      int
	scratch  string
	out      *bufio.Reader
	keyboard io.Writer
}

// startCaller starts playCaller on a terminal of its own, with a stray descriptor 9.
func startCaller(t *testing.T, policy *Policy, script string) caller {
	t.Helper()
	if policy != nil {
		needConfinement(t)
	}
	keyboard, terminal := newTerminal(t)
	out, w := outputPipe(t)
	cmd := exec.CommandContext(t.Context(), self(t), "caller", strconv.FormatBool(policy != nil), script)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, w, w
	cmd.ExtraFiles = []*os.File{9 - 3: terminal}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, cmd.Start())
	scratch := readLine(t, out)
	t.Cleanup(func() {
		_ = cmd.Wait()
		eventually(t, func() bool { _, err := os.Stat(scratch); return os.IsNotExist(err) })
	})
	return caller{pid: cmd.Process.Pid, scratch: scratch, out: out, keyboard: keyboard}
}

func newTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("there are no pseudo-terminals: %v", err)
	}
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { closeFiles(keyboard, terminal) })
	return keyboard, terminal
}

func TestNothingOutlivesAKilledCaller(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		for _, processOrGroup := range []int{1, -1} {
			c := startCaller(t, policy, `mkdir -p a/b; chmod 000 a; `+daemonize+`sleep 60`)
			f := readFamily(t, c.out)
			require.NoError(t, unix.Kill(processOrGroup*c.pid, unix.SIGKILL))
			eventually(t, func() bool { return !isRunning(f.reaper) })
			assert.True(t, f.isGone())
			assert.NoDirExists(t, c.scratch)
		}
	})
}

func TestDeadlineHoldsWhileTheCallerIsFrozen(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		c := startCaller(t, policy, daemonize+`sleep 60`)
		f := readFamily(t, c.out)
		require.NoError(t, unix.Kill(c.pid, unix.SIGUSR1))
		var info unix.Siginfo
		require.NoError(t, unix.Waitid(unix.P_PID, c.pid, &info, unix.WSTOPPED, nil))
		eventually(t, f.isGone)
		require.NoError(t, unix.Kill(c.pid, unix.SIGCONT))
		assert.Equal(t, "signal: killed <nil>", readLine(t, c.out))
	})
}

func TestCommandHasNothingOfTheCallersTerminal(t *testing.T) {
	bothKinds(t, func(t *testing.T, policy *Policy) {
		c := startCaller(t, policy, `mkfifo go; cat; echo $(ls /proc/self/fd); cut -d' ' -f7 /proc/$$/stat /proc/$PPID/stat; cat go`)
		assert.Equal(t, "0 1 2 3", readLine(t, c.out), "descriptors, of which 3 is ls's own")
		assert.Equal(t, "0", readLine(t, c.out), "the command's controlling terminal")
		assert.Equal(t, "0", readLine(t, c.out), "the reaper's")

		_, err := io.WriteString(c.keyboard, "\x03")
		require.NoError(t, err)
		require.Equal(t, "interrupted", readLine(t, c.out))
		require.NoError(t, os.WriteFile(c.scratch+"/go", []byte("unharmed\n"), 0o600))
		assert.Equal(t, "unharmed", readLine(t, c.out))
		assert.Equal(t, "exit status 0 <nil>", readLine(t, c.out))
	})
}
