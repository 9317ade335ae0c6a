package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// A launcher is one thread of the reaper that gives up its rights and then forks the command, which
// inherits the loss. Capabilities, seccomp filters and Landlock domains all belong to threads,
// so the rest of the reaper keeps its own and no second helper process is needed.
//
// The thread shares the reaper's memory, yet Landlock sees it as one of the command's own. Two
// things keep the command off it: the reaper is not dumpable, which bars everything that needs
// ptrace rights, and the filter refuses signals to it.
type launcher struct {
	scratch string
	setup   setup
	rules   *ruleset

	programs chan program
	results  chan spawnResult
}

type spawnResult struct {
	pid int
	err error
}

// newLauncher does all that can be done before the program is known.
func newLauncher(scratch string, s setup) (spawner, error) {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	// The system's crash collector would keep a core dump outside the scratch folder.
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return nil, os.NewSyscallError("setrlimit", err)
	}
	rules, err := newRuleset(s.landlockABI)
	if err != nil {
		return nil, err
	}
	l := &launcher{scratch: scratch, setup: s, rules: rules, programs: make(chan program), results: make(chan spawnResult)}
	go l.runThread()

	reads, err := newReadGrants(rules, s.policy.Hide)
	if err != nil {
		return nil, err
	}
	if err := l.allowWrites(reads); err != nil {
		return nil, err
	}
	if err := reads.allow(slices.Concat(systemPaths(), []string{executableLink}, s.policy.Read)...); err != nil {
		return nil, err
	}
	return func(p program) (int, error) { return l.spawn(p, reads) }, nil
}

func (l *launcher) allowWrites(reads *readGrants) error {
	for _, device := range harmlessDevices() {
		if reads.isHidden(device) {
			continue
		}
		if err := l.rules.allow(device, accessDevice); err != nil {
			return err
		}
	}
	return l.rules.allow(l.scratch, accessScratch)
}

func (l *launcher) spawn(p program, reads *readGrants) (int, error) {
	if file, err := filepath.EvalSymlinks(p.path); err == nil && reads.isHidden(file) {
		return 0, fmt.Errorf("it lies in a hidden place: %w", unix.EACCES)
	}
	if err := reads.allow(append(installPaths(searchPath(p.env), l.setup.home), p.path)...); err != nil {
		return 0, err
	}
	l.programs <- p
	result := <-l.results
	return result.pid, result.err
}

func (l *launcher) runThread() {
	runtime.LockOSThread() // for good: no other goroutine may ever run here
	err := l.filterThread()
	p := <-l.programs
	if err == nil {
		err = l.rules.restrictThread()
	}
	if err != nil {
		l.results <- spawnResult{err: fmt.Errorf("confine: %w", err)}
		return
	}
	pid, err := spawn(p)
	l.results <- spawnResult{pid, err}
	select {} // the command's parent-death signal is tied to this thread
}

func (l *launcher) filterThread() error {
	if err := dropCapabilities(); err != nil {
		return err
	}
	// Without this, root would get its capabilities back at exec, and set-ID programs their rights.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	listener, err := installFilter(syscallFilter(filterOptions{
		net:            l.setup.policy.Net,
		signalsScoped:  l.setup.landlockABI >= abiScopes,
		reaper:         int32(unix.Getpid()),
		launcherThread: int32(unix.Gettid()),
	}))
	if err != nil {
		return err
	}
	go broker{listener: listener, scratch: l.scratch}.serve()
	return nil
}

// dropCapabilities empties the calling thread's effective, permitted, inheritable and ambient sets.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
