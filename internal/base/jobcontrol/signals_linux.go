//go:build amd64 || arm64

package jobcontrol

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// os/signal cannot do this. It starts two threads, does not know that a stop signal was inherited
// as ignored, and never gives one its default action back. Nor can a signal mask, which covers one
// thread only. So these signals get a handler of their own, which notes the signal's number.

// SIGCONT is caught too, as it cancels a stop that has not yet happened.
var signals = [...]unix.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT}

// lastSignal is written by the handler.
var lastSignal uint32

// tooLate is in lastSignal between holds. A thread that was given a signal during a hold may not run the handler
// until the hold is over, and then sends the signal again. That can change the order of two signals, but loses neither.
const tooLate = 0xff

// handlerAddress returns the address of the handler, which is in assembly.
func handlerAddress() uintptr

// An action is the kernel's struct sigaction. The zero action is the signal's default.
type action struct{ handler, flags, restorer, mask uintptr }

// sigaction fails only for a bad signal or address.
func sigaction(signal unix.Signal, set, old *action) {
	//nolint:gosec // The kernel reads and writes one action each.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), unsafe.Sizeof(action{}.mask), 0, 0)
}

// replace gives an action to each of the signals that has the given handler now.
func replace(handler uintptr, with action) {
	for _, signal := range signals {
		var old action
		if sigaction(signal, nil, &old); old.handler == handler {
			sigaction(signal, &with, nil)
		}
	}
}

// handlerAction returns the action that runs the handler.
func handlerAction() (catch action) {
	// The runtime's own action says how a handler is run: on the signal stack, restarting system calls.
	sigaction(unix.SIGSEGV, nil, &catch)
	catch.handler = handlerAddress()
	return catch
}

func catchStops() {
	catch := handlerAction()
	atomic.StoreUint32(&lastSignal, 0)
	replace(0, catch)
}

// stopPending is for a caller who has a hold.
func stopPending() bool { return isStop(unix.Signal(atomic.LoadUint32(&lastSignal))) }

func isStop(caught unix.Signal) bool { return caught != 0 && caught != unix.SIGCONT }

// deliverStop restores the default actions. If a stop was caught, it returns once the process has
// stopped and been continued.
func deliverStop() {
	replace(handlerAddress(), action{})
	caught := unix.Signal(atomic.SwapUint32(&lastSignal, tooLate))
	if !isStop(caught) {
		return
	}
	// Sent to this thread, the signal acts before the call returns, and so before the next lock is taken.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), caught)
}
