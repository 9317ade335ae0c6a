package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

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

// The Landlock ABI versions that matter here. See landlock(7).
const (
	abiTruncate = 3 // Linux 6.2, the least that can keep a file from being emptied
	abiScopes   = 6 // Linux 6.12, which keeps signals inside a domain
)

const (
	// accessAll is every right of ABI 3. The filter covers what later versions add.
	accessAll = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1

	accessList    = unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessRead    = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE | accessList
	accessDevice  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	accessScratch = accessAll &^
		(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK)
)

// landlockABI returns the kernel's version of Landlock, or 0 if it has none.
func landlockABI() int {
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// A ruleset denies every access to files but those it is told to allow.
type ruleset struct{ fd uintptr }

func newRuleset(abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: accessAll}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return &ruleset{fd}, nil
}

// allow grants access to path and all beneath it. It grants nothing if path is out of reach or
// has a symlink in it, so a path that was checked cannot be swapped for a link to another.
func (r *ruleset) allow(path string, access uint64) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if isOutOfReach(err) {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "openat2", Path: path, Err: err}
	}
	defer closeFD(fd)

	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return &fs.PathError{Op: "fstat", Path: path, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &^= accessList
		if access == 0 {
			return nil
		}
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	// EBADFD is for what is no ordinary file, such as a mounted namespace.
	if errno != 0 && errno != unix.EBADFD {
		return &fs.PathError{Op: "landlock_add_rule", Path: path, Err: errno}
	}
	return nil
}

func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) ||
		errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// restrictThread binds the calling thread, and what it forks, to the rules.
func (r *ruleset) restrictThread() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}
