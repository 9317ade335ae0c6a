package sandbox

import (
	"fmt"
	"os"
	"slices"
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

// terminateAll sends SIGTERM to the cell's processes. One born meanwhile gets only the SIGKILL.
func (r *reaper) terminateAll() {
	pids, _ := allProcesses()
	// List first: a process that is born in answer to the signal is part of someone's clean-up.
	pids = slices.DeleteFunc(pids, func(pid int) bool { return checkDescendant(pid) != nil })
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

func (r *reaper) killAll() error {
	if childless := r.reap(); childless {
		return nil
	}
	return killChildren(func(int) bool { return true }, r.noteStatus)
}

// killOrphans kills what this process has inherited from the lost reaper with that mark.
func killOrphans(m mark) error {
	return killChildren(m.isOn, func(int, unix.WaitStatus) {})
}

// killUnadopted has nothing to do on Linux, where the caller adopts all that a reaper leaves.
func killUnadopted(int) {}

// killChildren kills and reaps the chosen children of a subreaper, and so inherits their
// children, until there are none. A child's ID cannot be reused until it is reaped here, so no
// stranger is hit; and a child stays listed until then, so an empty round proves the end.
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
	pids, err := allProcesses()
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
