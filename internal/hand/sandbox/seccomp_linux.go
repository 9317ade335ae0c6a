package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A filter is a piece of a seccomp program. It gives a verdict or falls through to the next piece.
type filter []unix.SockFilter

// A word is 32 bits of struct seccomp_data, by offset, seen through a mask.
type word struct{ offset, mask uint32 }

func callNumber() word   { return word{0, math.MaxUint32} }
func architecture() word { return word{4, math.MaxUint32} }

// arg is the low half of an argument, which is all that the kernel reads of an int.
// Both supported machines are little-endian.
func arg(i uint32) word { return word{16 + 8*i, math.MaxUint32} }

func (w word) highHalf() word        { return word{w.offset + 4, w.mask} }
func (w word) bits(mask uint32) word { return word{w.offset, mask} }

func (w word) load() filter {
	f := filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: w.offset}}
	if w.mask != math.MaxUint32 {
		f = append(f, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: w.mask})
	}
	return f
}

// A condition runs the pieces it is given if it holds, and otherwise skips them.
type condition func(then ...filter) filter

// is holds if the word equals any of the values.
func (w word) is(values ...uint32) condition {
	return func(then ...filter) filter {
		f, body := w.load(), slices.Concat(then...)
		for i, value := range values {
			toBody := jump(len(values) - 1 - i)
			f = append(f, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: toBody})
		}
		f[len(f)-1].Jf = jump(len(body))
		return append(f, body...)
	}
}

// isNot holds if the word differs from the value.
func (w word) isNot(value uint32) condition {
	return func(then ...filter) filter {
		body := slices.Concat(then...)
		test := filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: jump(len(body))}}
		return slices.Concat(w.load(), test, body)
	}
}

// exceeds holds if the word is above the limit.
func (w word) exceeds(limit uint32) condition {
	return func(then ...filter) filter {
		body := slices.Concat(then...)
		test := filter{{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: limit, Jf: jump(len(body))}}
		return slices.Concat(w.load(), test, body)
	}
}

func jump(instructions int) uint8 {
	if instructions > math.MaxUint8 {
		panic("confine: a piece of the filter is too long to jump over")
	}
	return uint8(instructions)
}

func verdict(action uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func allow() filter                  { return verdict(unix.SECCOMP_RET_ALLOW) }
func refuse(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
func askBroker() filter              { return verdict(unix.SECCOMP_RET_USER_NOTIF) }

// withListener are the flags of a filter that asks a broker. Once the broker has a call, only a fatal signal
// interrupts it, so none is carried out twice.
const withListener = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// installFilter binds the calling thread, and what it forks, to f. With a listener, it returns the descriptor
// on which askBroker's questions arrive.
func installFilter(f filter, flags uintptr) (listener int, err error) {
	// Without this, root would get its capabilities back at exec, and set-ID programs their rights.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	prog := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
	switch {
	case errors.Is(errno, unix.EBUSY):
		return 0, fmt.Errorf("another sandbox already brokers this process's system calls: %w", errno)
	case errno != 0:
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}
