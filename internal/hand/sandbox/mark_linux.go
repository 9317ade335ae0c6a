package sandbox

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// A mark tells a cell's processes from the caller's other children, once a lost reaper has left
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
		return 0, errors.New("the limit on file locks (ulimit -x) is too low to mark a cell with")
	}
	return mark(half + rand.Int64N(half)), nil //nolint:gosec // it must be unique, not secret
}

// checkMarkable sets the limit to what it is already, which is refused inside a confined cell.
func checkMarkable() error {
	var own unix.Rlimit
	if err := unix.Getrlimit(markResource, &own); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	if err := unix.Setrlimit(markResource, &own); err != nil {
		return fmt.Errorf("confinement must set a resource limit, which it cannot inside a confined command: %w", err)
	}
	return nil
}

// apply marks this process and all that it starts.
func (m mark) apply() error {
	limit := unix.Rlimit{Cur: uint64(m), Max: uint64(m)}
	return os.NewSyscallError("mark the cell: setrlimit", unix.Setrlimit(markResource, &limit))
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, markResource, nil, &limit) == nil && limit.Max == uint64(m)
}
