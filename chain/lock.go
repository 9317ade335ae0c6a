package chain

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/irin/irin/internal/base/jobcontrol"
)

// LockTimeout is how long anything waits for a log that another holds.
const LockTimeout = 30 * time.Second

// ErrLockTimeout is the cause when a log stayed locked for [LockTimeout].
var ErrLockTimeout = errors.New("another process has held the lock for 30 s")

// A Lock keeps every other user out of a log, in this process and in others. On Linux, a signal
// that would suspend the process, such as that of Ctrl-Z, waits until it is released.
type Lock struct {
	dir  string
	held []*flock.Flock // nil once it is released
}

func newLock(dir string) *Lock {
	jobcontrol.Hold()
	return &Lock{dir: dir, held: make([]*flock.Flock, 0, 2)}
}

// Acquire locks the log in dir, whose chain need not exist.
func Acquire(dir string) (*Lock, error) {
	// Goroutines that share a Flock exclude nothing, so each acquisition has its own.
	named := flock.New(filepath.Join(dir, LockFile))
	chain := flock.New(filepath.Join(dir, ChainFile), flock.SetFlag(os.O_RDONLY))
	l := newLock(dir)
	if err := l.take(named, named.TryLock, named.Lock); err != nil {
		return nil, errors.Join(err, l.Release())
	}
	if err := l.take(chain, chain.TryLock, chain.Lock); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

// openShared opens a chain file and keeps writers out of it, which needs only read access.
func openShared(path string) (*os.File, *Lock, error) {
	shared, l := flock.New(path, flock.SetFlag(os.O_RDONLY)), newLock(filepath.Dir(path))
	if err := l.take(shared, shared.TryRLock, shared.RLock); err != nil {
		return nil, nil, errors.Join(err, l.Release())
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, errors.Join(err, l.Release())
	}
	// A recovery may have replaced the file during the wait, and then the lock is on the old one.
	opened, err := file.Stat()
	if locked, lockErr := shared.Stat(); err == nil && lockErr == nil && !os.SameFile(opened, locked) {
		_, _ = file.Close(), l.Release()
		return openShared(path)
	}
	return file, l, nil
}

// Release lets the next user in.
func (l *Lock) Release() (err error) {
	if l.held == nil {
		return nil
	}
	for _, lock := range slices.Backward(l.held) {
		err = errors.Join(err, lock.Unlock())
	}
	l.held = nil
	jobcontrol.Release()
	return err
}

func (l *Lock) take(lock *flock.Flock, try func() (bool, error), block func() error) error {
	ok, err := try()
	if !ok && err == nil {
		err = l.wait(lock, block)
	}
	if err == nil {
		l.held = append(l.held, lock)
	}
	return err
}

// wait sleeps in the kernel, which wakes it at once; polling would multiply the slowest waits.
func (l *Lock) wait(lock *flock.Flock, block func() error) error {
	got := make(chan error, 1)
	go func() { got <- block() }()
	// Ticks are counted, so that the time for which this process is itself stopped does not count.
	const tick = 250 * time.Millisecond
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for range LockTimeout / tick {
		select {
		case err := <-got:
			return err
		case <-ticker.C:
		}
		if len(l.held) == 0 && len(got) == 0 {
			jobcontrol.Yield()
		}
	}
	err := fmt.Errorf("%s: %w", lock.Path(), ErrLockTimeout)
	if who := holder(lock.Path()); who != "" {
		err = fmt.Errorf("%w: %s", err, who)
	}
	// flock(2) cannot be called off, so the lock is given back if it ever comes.
	go func() {
		if <-got == nil {
			_ = lock.Unlock()
		}
	}()
	return err
}

// holder describes a process that has the lock on a file, for which this process is still waiting.
// It returns "" where /proc does not tell.
func holder(path string) string {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return ""
	}
	// The list comes in pieces, and skips a lock if an earlier one is released between two of them.
	for range 10 {
		locks, _ := os.ReadFile("/proc/locks")
		if pid := holderIn(string(locks), stat.Ino); pid != "" {
			return describeProcess(pid)
		}
	}
	return ""
}

func holderIn(locks string, file uint64) string {
	// Each holder's line is followed by those of its waiters:
	//
	//	1: FLOCK  ADVISORY  WRITE 4100 fe:00:131 0 EOF
	//	1: -> FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF
	self, inode, pid := strconv.Itoa(os.Getpid()), fmt.Sprint(":", file), ""
	for line := range strings.Lines(locks) {
		switch fields := strings.Fields(line); {
		case len(fields) < 7:
		case fields[1] != "->":
			pid = fields[4]
		case fields[5] == self && strings.HasSuffix(fields[6], inode):
			return pid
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

// A Snapshot is a chain file as it stood between two commits. Writers go on while it is read.
type Snapshot struct {
	*io.SectionReader
	file *os.File
}

// OpenSnapshot opens a chain file, changing nothing and needing only read access. It calls still,
// if that is not nil, at the snapshot's moment, for what must be read together with the chain.
func OpenSnapshot(path string, still func() error) (_ *Snapshot, err error) {
	file, lock, err := openShared(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()

	info, err := file.Stat()
	if err == nil && still != nil {
		err = still()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Snapshot{SectionReader: io.NewSectionReader(file, 0, info.Size()), file: file}, nil
}

// Close closes the file.
func (s *Snapshot) Close() error { return s.file.Close() }
