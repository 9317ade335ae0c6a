package chain

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// holder describes a process that has the lock on a file, for which this process is still waiting.
// It returns "" where /proc does not tell.
func holder(path string) string {
	var stat syscall.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || syscall.Stat(path, &stat) != nil {
		return ""
	}
	// Each holder's line is followed by those of its waiters:
	//
	//	1: FLOCK  ADVISORY  WRITE 4100 fe:00:131 0 EOF
	//	1: -> FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF
	self, inode, pid := strconv.Itoa(os.Getpid()), fmt.Sprint(":", stat.Ino), ""
	for line := range strings.Lines(string(locks)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 7:
		case fields[1] != "->":
			pid = fields[4]
		case fields[5] == self && strings.HasSuffix(fields[6], inode):
			return describeProcess(pid)
		}
	}
	return ""
}

func describeProcess(pid string) string {
	line, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	if len(line) == 0 {
		return ""
	}
	// Only the program and its subcommand are named, as other arguments may be secret.
	args := strings.Split(string(line), "\x00")
	command := []string{filepath.Base(args[0])}
	for _, arg := range args[1:min(3, len(args))] {
		if arg == "" || strings.Trim(arg, "abcdefghijklmnopqrstuvwxyz") != "" {
			break
		}
		command = append(command, arg)
	}
	description := fmt.Sprintf("process %s, %.80q", pid, strings.Join(command, " "))
	status, _ := os.ReadFile(filepath.Join("/proc", pid, "status"))
	if strings.Contains(strings.ToUpper(string(status)), "\nSTATE:\tT") { // t is under a debugger
		description += fmt.Sprintf(", which is stopped (`kill -CONT %s` continues it)", pid)
	}
	return description
}
