package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// A launcher is one thread of the reaper that gives up its rights and then forks the command, which
// inherits the loss. Capabilities, mount namespaces, seccomp filters and Landlock domains all belong to
// threads, so the rest of the reaper keeps its own and no second helper process is needed.
//
// The thread shares the reaper's memory, yet Landlock sees it as one of the command's own. Two
// things keep the command off it: the reaper is not dumpable, which bars everything that needs
// ptrace rights, and the filter refuses signals to it.
type launcher struct {
	setup
	folder string
	jobs   chan func()

	rules *ruleset
	root  *newRoot // with namespaces
}

// newLauncher does all that can be done before the command is known, and so finds out whether the level works.
func newLauncher(folder string, s setup) (starter, error) {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	// The system's crash collector would keep a core dump outside the scratch folder.
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return nil, os.NewSyscallError("setrlimit", err)
	}
	l := &launcher{setup: s, folder: folder, jobs: make(chan func())}
	go l.runThread()
	if s.level == Namespaces {
		return l, l.do(l.prepareNamespaces)
	}
	return l, l.do(l.prepareLandlock)
}

func (l *launcher) runThread() {
	runtime.LockOSThread() // for good: no other goroutine may ever run here
	// The first thread stands for the whole process, and cannot end. Holding it makes the next try get another.
	if unix.Gettid() == unix.Getpid() {
		go l.runThread()
		select {}
	}
	for job := range l.jobs {
		job()
	}
}

// do runs a function on the launcher's thread.
func (l *launcher) do(job func() error) error {
	done := make(chan error)
	l.jobs <- func() { done <- job() }
	return <-done
}

func (l *launcher) prepareNamespaces() (err error) {
	// Under the first version no file could be moved to another folder. The mounts hold without it.
	if l.landlockABI >= abiRefer {
		if l.rules, err = newRuleset(l.level, l.landlockABI); err != nil {
			return err
		}
	}
	if l.root, err = makeRoot(l.folder, l.rules); err != nil {
		return err
	}
	if !l.net {
		if err := raiseLoopback(); err != nil {
			return err
		}
	}
	if l.gateway && !l.net {
		if err := handOverListener(); err != nil {
			return err
		}
	}
	// On the machine's network, only Landlock's scope keeps its abstract sockets out of reach.
	_, err = installFilter(namespacesFilter(!l.net || l.rules.isScoped()), 0)
	return err
}

func (l *launcher) prepareLandlock() (err error) {
	switch {
	case l.landlockABI == 0:
		return errors.New("it needs Landlock (Linux 6.2 or later), which is missing, switched off or blocked here")
	case l.landlockABI < abiTruncate:
		return fmt.Errorf("it needs Landlock ABI %d (Linux 6.2 or later), and this kernel has ABI %d", abiTruncate, l.landlockABI)
	}
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); strings.ContainsAny(string(scope), "23") {
		return fmt.Errorf("it must read the command's memory, which kernel.yama.ptrace_scope = %s forbids", strings.TrimSpace(string(scope)))
	}
	if l.rules, err = newRuleset(l.level, l.landlockABI); err != nil {
		return err
	}
	for _, device := range harmlessDevices() {
		if err := l.rules.allow(device, rightsDevice); err != nil {
			return err
		}
	}
	listener, err := installFilter(landlockFilter(landlockOptions{
		net: l.net, gateway: l.gatewayPort != 0, signalsScoped: l.rules.isScoped(),
		reaper: int32(unix.Getpid()), launcherThread: int32(unix.Gettid()),
	}), withListener)
	if err != nil {
		return err
	}
	go broker{listener: listener, folder: l.folder, gatewayPort: l.gatewayPort}.serve()
	return nil
}

func (l *launcher) overlay(lower, layer string) error {
	return l.do(func() error { return l.root.overlay(lower, layer) })
}

func (l *launcher) start(p program) (pid int, err error) {
	attr := commandAttr()
	if l.level == Namespaces {
		// All die with the first process of their namespace. So the thread can end, and leave the mounts to the command.
		attr.Pdeathsig = 0
		defer close(l.jobs)
	}
	err = l.do(func() (err error) {
		if err := l.confine(p.view); err != nil {
			return fmt.Errorf("confine: %w", err)
		}
		pid, err = spawn(p, attr)
		return err
	})
	return pid, err
}

func (l *launcher) confine(view []entry) error {
	if l.root != nil {
		if err := l.root.show(view); err != nil {
			return err
		}
	} else {
		for _, e := range view {
			if err := l.rules.allow(e.path, e.access.rights()); err != nil {
				return err
			}
		}
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	return l.rules.restrictThread()
}

func (l *launcher) sources() sources {
	if l.root == nil {
		return sources{proc: "/proc"}
	}
	return sources{proc: descriptorLink(l.root.proc), shm: descriptorLink(l.root.shm)}
}

// dropCapabilities empties the calling thread's effective, permitted, inheritable and ambient sets.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
