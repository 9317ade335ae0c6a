package testkit

import (
	"errors"
	"syscall"
)

// An Op is a kind of system call that changes or flushes a file, or that prints.
type Op string

// The kinds of call that [Shell.Intercept] stops at.
const (
	Create   Op = "create" // an open with O_CREAT
	Write    Op = "write"
	Flush    Op = "flush"
	Truncate Op = "truncate"
	Rename   Op = "rename"
	Mkdir    Op = "mkdir"
	Remove   Op = "remove"
	Chmod    Op = "chmod"
	Print    Op = "print" // a write to stdout
)

// A Call is a system call that a command is about to make.
type Call struct {
	Op   Op
	Path string // absolute, and empty for Print; of a Rename, the new name
	From string // of a Rename, the old name
}

// A Fault decides the nth call of a command, from 0: nil lets it through, a [syscall.Errno] fails
// it, and [ErrKill] kills its process. Until it returns, the call waits.
type Fault func(n int, call Call) error

// ErrKill has a process killed with SIGKILL before it makes the call.
var ErrKill = errors.New("killed")

// NoFault lets every call through.
func NoFault(int, Call) error { return nil }

// FailAt fails one call, or with [ErrKill] kills at it.
func FailAt(at int, err error) Fault {
	return func(n int, _ Call) error {
		if n == at {
			return err
		}
		return nil
	}
}

// FullFrom is a disk that fills up at a call and stays full.
func FullFrom(at int) Fault {
	return func(n int, call Call) error {
		if n == at || n > at && call.Op != Print && call.Op != Remove {
			return syscall.ENOSPC
		}
		return nil
	}
}
