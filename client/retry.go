package client

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
)

const (
	// RetryPatience is how long irin keeps trying to record finished work.
	RetryPatience = 10 * time.Minute
	// shutdownGrace is how much of that is left once the program is told to stop.
	shutdownGrace = 10 * time.Second
	// lastAnswerPatience is how long the last try may take. It leaves time for a gate to judge an account.
	lastAnswerPatience = 80 * time.Second
	retryPause         = 500 * time.Millisecond
)

var errNoAnswer = fault.Errorf(Unavailable, "the server did not answer in time")

// Temporary reports whether a request failed only because the store was busy, full or could not be reached.
// A write that failed in that way may have been made, so repeat it only inside [Retry].
func Temporary(err error) bool {
	return fault.Is(err, LockTimeout) || fault.Is(err, Unavailable) || durable.Full(err)
}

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

// Retry makes a request, and repeats it after each [Temporary] failure until the window ends. A try
// that is under way then has 80 seconds more. A write that uses the context given to request keeps
// its idempotency key from one try to the next, and so is made at most once.
func Retry[T any](window context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(context.WithValue(context.WithoutCancel(window), unansweredKey{}, new(sync.Map)))
	defer cancel(nil)
	defer context.AfterFunc(window, func() {
		clock.Pause(ctx, lastAnswerPatience)
		cancel(errNoAnswer)
	})()
	for {
		answer, err := request(ctx)
		if !Temporary(err) || !clock.Pause(window, retryPause) {
			return answer, err
		}
	}
}

// unansweredKey finds, in the context of a [Retry], the idempotency keys of its writes that are to be repeated.
type unansweredKey struct{}

// withIdempotencyKey sends a write under a new key, or under the one with which it last failed in this [Retry].
func withIdempotencyKey(ctx context.Context, path string, body []byte, answer any, send func(key string) error) error {
	key := rand.Text() + rand.Text()
	unanswered, retrying := ctx.Value(unansweredKey{}).(*sync.Map)
	if !retrying {
		return send(key)
	}
	write := path + string(body)
	if last, ok := unanswered.LoadAndDelete(write); ok {
		key, _ = last.(string)
	}
	err := send(key)
	if Temporary(err) || hasTemporaryResult(answer) { // Under a new key, a batch's other calls would be made twice.
		unanswered.Store(write, key)
	}
	return err
}
