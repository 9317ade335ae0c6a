package index

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// ErrDamaged is the cause when the index file cannot be believed.
var ErrDamaged = errors.New("the index is damaged")

// These are the only panics that [Catch] stops.
type (
	damage  string
	failure struct{ err error } // of the machine, which says nothing about the file
)

// Damaged unwinds to [Catch], for a caller who finds the index at odds with the chain.
func Damaged(cause any) { panic(damage(fmt.Sprint(cause))) }

// Catch runs f, and returns [ErrDamaged] if it met damage in an index.
func Catch(f func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case damage:
			err = fmt.Errorf("%w: %s", ErrDamaged, r)
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	return f()
}

// survive is deferred around work on a mapped file. Two panics there mean damage: a fault on the map,
// as when the file was cut short, and bbolt's own on a page that makes no sense. Any other is a bug.
func survive(faultsBefore bool) {
	debug.SetPanicOnFault(faultsBefore)
	r := recover()
	if r == nil {
		return
	}
	if _, fault := r.(interface{ Addr() uintptr }); fault || raisedInBolt() {
		Damaged(r)
	}
	panic(r)
}

// raisedInBolt reports whether bbolt is nearer than this package to the panic that [survive] has met.
func raisedInBolt() bool {
	const skipped = 3 // runtime.Callers, this function and survive
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers[:])])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "go.etcd.io/bbolt") {
			return true
		}
		if !more || strings.Contains(frame.Function, "/engine/index.") {
			return false
		}
	}
}
