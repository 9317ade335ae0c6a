package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

const (
	// outageAfter is how many directives must begin to fail, with no delivery between, to pause a pool.
	outageAfter  = 3
	firstPause   = 5 * time.Second
	longestPause = 5 * time.Minute
)

// A breaker keeps an outage from using up every attempt. Once it has tripped, the pool starts one run
// after each pause, and the pause doubles each time that such a run fails. Any delivery resets it.
type breaker struct {
	mu sync.Mutex
	// failed are the directives that have failed and may be tried again. Only a directive's first failure
	// counts towards an outage, or else the retries of a few bad jobs would look like one.
	failed map[directive.ID]bool
	streak int // first failures since the last delivery

	pause     time.Duration // zero unless it has tripped
	since     time.Time     // when the pause last grew
	until     time.Time
	held      time.Time      // no delivery ends this wait
	tried     []directive.ID // those that have failed since the last delivery, or in this round of an outage
	delivered chan struct{}
}

func newBreaker() *breaker {
	return &breaker{failed: map[directive.ID]bool{}, delivered: make(chan struct{}, 1)}
}

// note takes in the end of a run, and returns the pause that this begins, if any.
func (b *breaker) note(row *client.Row, began, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if row.Run == nil || row.Run.EndCause == nil {
		return 0
	}
	cause, failedBefore := *row.Run.EndCause, b.failed[row.ID]
	if !row.Status.Active() {
		defer delete(b.failed, row.ID)
	}
	if cause == record.Delivered {
		b.streak, b.pause, b.until, b.tried = 0, 0, time.Time{}, nil
		signal(b.delivered)
	}
	// No outage brings about the other causes.
	if cause != record.Exited && cause != record.Silence && cause != record.GateRefused {
		return 0
	}
	b.failed[row.ID] = true
	if !failedBefore {
		b.streak++
	}
	if !slices.Contains(b.tried, row.ID) {
		b.tried = append(b.tried, row.ID)
	}
	// A run that was under way when the pool paused tells nothing new.
	if b.streak < outageAfter || began.Before(b.since) {
		return 0
	}
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	b.since, b.until = now, now.Add(b.pause)
	return b.pause
}

// admit reports whether a run may start now. In an outage, the next must then wait for a pause.
func (b *breaker) admit(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.until) || now.Before(b.held) {
		return false
	}
	b.until = now.Add(b.pause)
	return true
}

// holdUntil lets no run start before a time, whatever is delivered meanwhile. It reports whether that is news.
func (b *breaker) holdUntil(t time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	news := !time.Now().Before(b.held)
	b.held = t
	return news
}

// left returns how much of the pause is left.
func (b *breaker) left() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.until), time.Until(b.held))
}

// wait returns after d, or at a delivery.
func (b *breaker) wait(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.delivered:
	case <-ctx.Done():
	}
}

// hadTheirTurn returns the directives that the next claim should leave for others. So an outage does
// not fall on the oldest directive alone, and bad jobs at the head of the line do not hide good ones.
func (b *breaker) hadTheirTurn() []directive.ID {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pause == 0 {
		return nil
	}
	return slices.Clone(b.tried)
}

// newRound gives every directive another turn.
func (b *breaker) newRound() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tried = nil
}
