// Package clock joins the milliseconds of records and requests to this process's timers.
package clock

import (
	"context"
	"time"
)

// Millis returns so many milliseconds, and a century at most either way, so that no number from a
// request overflows.
func Millis(ms int64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(max(-century, min(ms, century))) * time.Millisecond
}

// Pause waits for d, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
