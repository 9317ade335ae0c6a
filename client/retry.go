package client

import (
	"context"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
)

const (
	// RetryPatience is how long irin keeps trying to record finished work.
	RetryPatience = 10 * time.Minute
	// shutdownGrace is how much of that is left once the program is told to stop.
	shutdownGrace = 10 * time.Second
	retryPause    = 500 * time.Millisecond
)

// Temporary reports whether a request failed only because the store was busy or could not be reached.
func Temporary(err error) bool { return fault.Is(err, LockTimeout) || fault.Is(err, Unavailable) }

// RetryWindow returns a context for [Retry]. It ends after patience, or 10 seconds after ctx does, so
// that a shutdown leaves time to record finished work.
func RetryWindow(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	window, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	release := context.AfterFunc(ctx, func() {
		clock.Pause(window, shutdownGrace)
		cancel()
	})
	return window, func() { release(); cancel() }
}

// Retry makes a request, and repeats it after each [Temporary] failure until the window ends. The end
// of the window does not cancel a request that is under way.
func Retry[T any](window context.Context, request func(context.Context) (T, error)) (T, error) {
	for {
		answer, err := request(context.WithoutCancel(window))
		if !Temporary(err) || !clock.Pause(window, retryPause) {
			return answer, err
		}
	}
}
