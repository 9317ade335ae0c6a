// Package retry repeats a request that failed for a passing cause, where giving up would lose work.
package retry

import (
	"context"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
)

const (
	// Patience is how long finished work waits for the store.
	Patience = 10 * time.Minute
	// afterInterrupt is how much of that is left once irin is told to stop.
	afterInterrupt = 10 * time.Second

	pause = 500 * time.Millisecond
)

// Passing reports whether a failure may be over in a moment.
func Passing(err error) bool {
	return fault.Is(err, fault.LockTimeout) || fault.Is(err, fault.Unavailable)
}

// Window returns a context for [Do] that ends after patience, or a little after ctx does.
func Window(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	window, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	release := context.AfterFunc(ctx, func() {
		clock.Pause(window, afterInterrupt)
		cancel()
	})
	return window, func() { release(); cancel() }
}

// Do makes a request, and repeats it after each passing failure until the window ends. That end does
// not cancel a request that is under way.
func Do[T any](window context.Context, request func(context.Context) (T, error)) (T, error) {
	for {
		answer, err := request(context.WithoutCancel(window))
		if !Passing(err) || !clock.Pause(window, pause) {
			return answer, err
		}
	}
}
