package sandbox

import (
	"errors"
	"fmt"

	"github.com/irin/irin/internal/hand/toolchain"
)

// A Policy says what a confined command may reach beyond its scratch folder.
// Relative paths start at the caller's working folder, and symlinks in them are followed.
type Policy struct {
	// Read is given to [Sandbox.Allow].
	Read []string

	// Hide names files and folders whose contents it must never reach, even under a Read,
	// PATH or system folder. They need not exist yet. A symlink inside a hidden folder does
	// not hide its target: name that too.
	Hide []string

	// Net allows TCP and UDP to any address, this machine's included. It opens none of the
	// machine's unix sockets.
	Net bool

	// Gateway lets it connect to [Sandbox.Listener].
	Gateway bool
}

// A Level is a way to confine a command. The two keep the same promises, and more programs work in the first.
type Level string

// The levels.
const (
	// Namespaces gives the command its own mounts, process IDs and network.
	Namespaces Level = "namespaces"
	// Landlock leaves it among the machine's, and refuses it access to them.
	Landlock Level = "landlock"
	// Unconfined is the level of a sandbox that was opened with no policy.
	Unconfined Level = "none"
)

// Levels returns the levels that confine, from the best.
func Levels() []Level { return []Level{Namespaces, Landlock} }

// Open makes a sandbox at the best level that works on this machine, and returns when it is ready.
// With a nil policy the command is not confined, but is still reaped. Every sandbox must be closed.
func Open(policy *Policy) (*Sandbox, error) {
	if policy == nil {
		return open(setup{level: Unconfined}, nil)
	}
	var failures []error
	for _, level := range Levels() {
		box, err := OpenAt(level, policy)
		if _, unavailable := errors.AsType[*LevelError](err); !unavailable {
			return box, err
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("%w; and %w", failures[0], failures[1])
}

// OpenAt is [Open] at one level. If this machine does not have that, the error is a [*LevelError].
func OpenAt(level Level, policy *Policy) (*Sandbox, error) {
	return open(setup{level: level, landlockABI: LandlockABI(), net: policy.Net, gateway: policy.Gateway}, policy)
}

// A LevelError says why a level does not work on this machine.
type LevelError struct {
	Level Level
	Err   error
}

func (e *LevelError) Error() string {
	return fmt.Sprintf("the %s level does not work: %v", e.Level, e.Err)
}

func (e *LevelError) Unwrap() error { return e.Err }

// Available returns nil if a command can be confined here, which it finds out by opening a sandbox.
func Available() error {
	box, err := Open(&Policy{})
	if err != nil {
		return err
	}
	return box.Close()
}

// IsHome reports whether a real path is a folder that no command should be given by accident:
// someone's home folder, or one that holds the caller's.
func IsHome(dir string) bool { return toolchain.IsHome(dir) }

// The Landlock ABI versions that matter here. See landlock(7).
const (
	abiRefer       = 2 // Linux 5.19, the least that lets a file be moved to another folder
	abiTruncate    = 3 // Linux 6.2, the least that can keep a file from being emptied
	abiScopes      = 6 // Linux 6.12, which keeps signals and abstract sockets inside a domain
	abiUnixSockets = 9 // which does so for named sockets
)
