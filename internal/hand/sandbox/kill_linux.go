package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// killLimit bounds the wait for processes that SIGKILL does not end: those stuck in the kernel,
// and those of an unconfined command that have become another user.
const killLimit = 30 * time.Second

// adoptOrphans makes this process, not init, the parent of descendants whose own parent dies.
func adoptOrphans() error {
	return os.NewSyscallError("become a subreaper: prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// terminateAll sends SIGTERM to the sandbox's processes. One born meanwhile gets only the SIGKILL.
func (r *reaper) terminateAll() {
	if signalNamespace(unix.SIGTERM) {
		signalNamespace(unix.SIGCONT)
		return
	}
	pids, _ := allProcesses("/proc")
	// List first: a process that is born in answer to the signal is part of someone's clean-up.
	// This takes from the grace. The mark, which a confined command cannot shed, rules strangers out quickly.
	_, mayShed := r.starter.(unconfined)
	pids = slices.DeleteFunc(pids, func(pid int) bool { return !mayShed && !r.mark.isOn(pid) || checkDescendant(pid) != nil })
	for _, pid := range slices.Backward(pids) {
		// The handle holds on to one process, so the second check cannot be undone by a reused ID.
		process, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		if checkDescendant(pid) == nil {
			_ = process.Signal(unix.SIGTERM)
			_ = process.Signal(unix.SIGCONT) // or a stopped process would never see it
		}
		_ = process.Release()
	}
}

// signalNamespace signals every other process if this is the first of its namespace, which it reports.
// A reaper is that only in a namespace that was made for it.
func signalNamespace(sig unix.Signal) bool {
	if os.Getpid() != 1 {
		return false
	}
	_ = unix.Kill(-1, sig)
	return true
}

// killAll returns when the kernel says that the reaper has no child. An empty list in /proc proves nothing,
// since hidepid leaves out a process that has made itself undumpable.
func (r *reaper) killAll() error {
	for giveUp := time.Now().Add(killLimit); !r.reap(); {
		if !signalNamespace(unix.SIGKILL) {
			if err := killChildren(func(int) bool { return true }, r.noteStatus); err != nil || r.reap() {
				return err
			}
			killUnlisted(r.command, func(int) bool { return true })
		}
		select {
		case <-r.childEnded:
		case <-time.After(time.Until(giveUp)):
			return fmt.Errorf("a process outlived SIGKILL by %v", killLimit)
		}
	}
	return nil
}

// killUnlisted kills chosen children by trying every process ID, from one that is probably a little lower than
// theirs. That can take a second, so it ends soon after it has found one. It returns those that it killed.
func killUnlisted(from int, chosen func(pid int) bool) (killed []int) {
	const mostProcesses, further = 1 << 22, 1 << 14 // the first is the kernel's PID_MAX_LIMIT
	for i, end := 0, mostProcesses; i < end; i++ {
		if pid := (from+i)%mostProcesses + 1; isChild(pid) && chosen(pid) {
			_ = unix.Kill(pid, unix.SIGKILL)
			killed, end = append(killed, pid), min(i+further, mostProcesses)
		}
	}
	return killed
}

// killOrphans kills what this process has inherited from a lost reaper, which had that mark.
func killOrphans(reaper int, m mark) error {
	for {
		if err := killChildren(m.isOn, func(int, unix.WaitStatus) {}); err != nil || !procHides() {
			return err
		}
		killed := killUnlisted(reaper, m.isOn)
		for _, pid := range killed {
			_, _ = unix.Wait4(pid, nil, unix.WALL, nil)
		}
		if len(killed) == 0 {
			return nil
		}
	}
}

// procHides reports whether /proc is mounted to leave processes out.
func procHides() bool {
	mounts, _ := os.ReadFile("/proc/self/mounts")
	return bytes.Contains(mounts, []byte("hidepid="))
}

// killUnadopted has nothing to do on Linux, where the caller adopts all that a reaper leaves.
func killUnadopted(int) {}

// killChildren kills and reaps the chosen children of a subreaper, and so inherits their
// children, until there are none. A child's ID cannot be reused until it is reaped here, so no
// stranger is hit.
func killChildren(chosen func(pid int) bool, reaped func(int, unix.WaitStatus)) error {
	const longestPause = 20 * time.Millisecond
	var pause time.Duration
	for giveUp := time.Now().Add(killLimit); ; {
		killed, err := killRound(chosen)
		if len(killed) == 0 {
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("%d processes, such as %d, outlived SIGKILL by %v", len(killed), killed[0], killLimit)
		}
		time.Sleep(pause)
		pause = min(2*pause+10*time.Microsecond, longestPause)
		for _, pid := range killed {
			// Never block on one child: a tracer that is still alive can hold it back.
			var status unix.WaitStatus
			if got, _ := unix.Wait4(pid, &status, unix.WNOHANG|unix.WALL, nil); got == pid {
				reaped(pid, status)
				pause = 0
			}
		}
	}
}

func killRound(chosen func(pid int) bool) (killed []int, err error) {
	pids, err := allProcesses("/proc")
	ownGroup := unix.Getpgrp()
	for _, pid := range pids {
		if !isChild(pid) || !chosen(pid) {
			continue
		}
		_ = unix.Kill(pid, unix.SIGKILL)
		// No fork can outrun a signal to its group.
		if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != ownGroup {
			_ = unix.Kill(-group, unix.SIGKILL)
		}
		killed = append(killed, pid)
	}
	return killed, err
}

// allProcesses lists process IDs from the highest, which is nearly always from the newest.
func allProcesses(proc string) ([]int, error) {
	names, err := readNames(proc)
	pids := make([]int, 0, len(names))
	for _, name := range slices.Backward(names) {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// parentOf returns the parent process of a process or thread.
func parentOf(pid int) (int, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, err
	}
	// "pid (name) state parent ...", where the process chooses its name, brackets and all.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0, fmt.Errorf("process %d has a malformed stat file", pid)
	}
	return strconv.Atoi(string(fields[1]))
}

// checkDescendant returns nil if pid descends from this process, ESRCH if there is no such
// process or thread, and otherwise EPERM.
func checkDescendant(pid int) error {
	const attempts = 4
	for range attempts {
		ancestor, err := parentOf(pid)
		if err != nil {
			return unix.ESRCH
		}
		for err == nil && ancestor != 0 {
			if ancestor == os.Getpid() {
				return nil
			}
			ancestor, err = parentOf(ancestor)
		}
		if err == nil {
			break
		}
		// An ancestor ended during the walk, so the line has changed.
	}
	return unix.EPERM
}

// isChild reports whether pid is a child of this process, dead or alive. One system call, with
// no file to open, makes it quick enough to catch a process that lives only to fork.
func isChild(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}

// A mark tells a sandbox's processes from the caller's other children, once a lost reaper has left
// them side by side. It is a random hard limit on markResource, which the kernel has ignored
// since 2.4.25 but keeps across fork, exec, setsid and death. A confined command cannot change it.
type mark int64

const markResource = unix.RLIMIT_LOCKS

// newMark picks a mark below the caller's own limit, since a limit can only be lowered.
func newMark() (mark, error) {
	var own unix.Rlimit
	if err := unix.Getrlimit(markResource, &own); err != nil {
		return 0, os.NewSyscallError("getrlimit", err)
	}
	half := int64(min(own.Max, math.MaxInt64) / 2)
	if half == 0 {
		return 0, errors.New("the limit on file locks (ulimit -x) is too low to mark a sandbox with")
	}
	return mark(half + rand.Int64N(half)), nil //nolint:gosec // it must be unique, not secret
}

// apply marks this process and all that it starts.
func (m mark) apply() error {
	limit := unix.Rlimit{Cur: uint64(m), Max: uint64(m)}
	return os.NewSyscallError("mark the sandbox: setrlimit", unix.Setrlimit(markResource, &limit))
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, markResource, nil, &limit) == nil && limit.Max == uint64(m)
}
