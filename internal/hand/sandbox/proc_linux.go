package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// allProcesses lists process IDs from the highest, which is nearly always from the newest.
func allProcesses() ([]int, error) {
	names, err := readNames("/proc")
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
