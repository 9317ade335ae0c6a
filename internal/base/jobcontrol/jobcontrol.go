// Package jobcontrol keeps a process from being suspended while it holds a lock that others need.
//
// A terminal suspends a process with a signal (SIGTSTP for Ctrl-Z, SIGTTIN or SIGTTOU in the
// background), or by not reading its output. Between [Hold] and [Release] both are put off.
package jobcontrol

import "sync"

var (
	mu      sync.Mutex
	holds   int
	delayed []func()
)

// Hold puts off stop signals until the matching [Release]. Call it before taking the lock. Holds
// may overlap. A signal that the process ignores or handles is left as it is.
func Hold() {
	mu.Lock()
	defer mu.Unlock()
	if holds++; holds == 1 {
		catchStops()
	}
}

// Release ends a hold. After the last one, the process stops if it was asked to, and then runs
// what was given to [WhenReleased].
func Release() {
	var due []func()
	mu.Lock()
	if holds--; holds == 0 {
		deliverStop()
		due, delayed = delayed, nil
	}
	mu.Unlock()
	for _, f := range due {
		f()
	}
}

// Yield lets the process stop now if it was asked to, unless it has another hold than the caller's.
// It is for a caller who is still waiting for its lock.
func Yield() {
	mu.Lock()
	defer mu.Unlock()
	if holds == 1 && stopPending() {
		deliverStop()
		catchStops()
	}
}

// WhenReleased runs f as soon as the process has no hold. It is for output, which may block.
func WhenReleased(f func()) {
	mu.Lock()
	held := holds > 0
	if held {
		delayed = append(delayed, f)
	}
	mu.Unlock()
	if !held {
		f()
	}
}
