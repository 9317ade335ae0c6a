package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// rightsOfABI2 is every right of that version, and so all that a writable folder can have there.
	rightsOfABI2 = unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1

	rightList      = unix.LANDLOCK_ACCESS_FS_READ_DIR
	rightsOpen     = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	rightsDevice   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	rightsNotGiven = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// LandlockABI returns the kernel's version of Landlock, or 0 if it has none.
func LandlockABI() int {
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// A ruleset denies every access to files but those it is told to allow. A nil one denies nothing.
type ruleset struct {
	fd      uintptr
	handled uint64
	scoped  bool // it keeps signals and abstract sockets inside the sandbox
}

func newRuleset(level Level, abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: rightsOfABI2}
	// Read-only mounts forbid this already, and checking it would slow every open.
	if level != Namespaces {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	switch {
	case errno == unix.EINVAL && attr.Scoped != 0: // RHEL 9 claims a version without all that it has
		return newRuleset(level, abiScopes-1)
	case errno != 0:
		return nil, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return &ruleset{fd: fd, handled: attr.Handled_access_fs, scoped: attr.Scoped != 0}, nil
}

func (r *ruleset) isScoped() bool { return r != nil && r.scoped }

func (a access) rights() uint64 {
	return [...]uint64{mayList: rightList, mayOpen: rightsOpen, mayRead: rightsOpen | rightList, mayWrite: ^uint64(rightsNotGiven)}[a]
}

// allow grants rights to path and all beneath it, or nothing if path is out of reach.
func (r *ruleset) allow(path string, rights uint64) error {
	if r == nil || rights == 0 {
		return nil
	}
	file, err := openExactly(path)
	if isOutOfReach(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer closeFD(file.fd)
	return r.allowFile(file, rights)
}

func (r *ruleset) allowFile(file openedPath, rights uint64) error {
	if !file.isDir {
		rights &= rightsOpen | rightsDevice
	}
	if r == nil || rights == 0 {
		return nil
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(file.fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	// EBADFD is for what is no ordinary file, such as a mounted namespace.
	if errno != 0 && errno != unix.EBADFD {
		return &fs.PathError{Op: "landlock_add_rule", Path: file.path, Err: errno}
	}
	return nil
}

// restrictThread binds the calling thread, and what it forks, to the rules.
func (r *ruleset) restrictThread() error {
	if r == nil {
		return nil
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// An openedPath is an O_PATH descriptor.
type openedPath struct {
	path  string
	fd    int
	isDir bool
}

// openExactly opens a real path, and fails if it has a symlink in it. So a path that the caller has checked
// cannot be swapped for a link to another. It does without openat2, which systemd's RestrictSUIDSGID forbids.
func openExactly(path string) (openedPath, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return openedPath{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var stat unix.Stat_t
	reached, err := pathOf(fd)
	if err = errors.Join(err, unix.Fstat(fd, &stat)); err == nil && (reached != path || stat.Mode&unix.S_IFMT == unix.S_IFLNK) {
		err = unix.ELOOP
	}
	if err != nil {
		closeFD(fd)
		return openedPath{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return openedPath{path: path, fd: fd, isDir: stat.Mode&unix.S_IFMT == unix.S_IFDIR}, nil
}

func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) ||
		errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}
