package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Ledger keeps a run's spending where it outlives irin. Its context is never cancelled, since a
// reserve of unknown outcome could not be settled. So it must bound its own waits.
type Ledger interface {
	// Reserve sets aside r.Input and as much of r.Output as is left, and returns that output cap. If
	// that would be less than r.MinOutput it reserves nothing, and returns [ErrNoRoom] or [ErrHeld].
	// Calls of Reserve come one at a time.
	Reserve(ctx context.Context, r Reservation) (output int64, err error)
	// Settle replaces a reserve by what was used. r.Output is what Reserve granted.
	Settle(ctx context.Context, r Reservation, used Usage) error
}

// A ledger's refusals wrap these. The text of the whole error becomes the run's reason.
var (
	ErrNoRoom   = errors.New("the call does not fit")
	ErrHeld     = errors.New("other runs have reserved what is left")
	ErrUnpriced = errors.New("the model has no price")
)

// A Reservation is the most tokens that a call is expected to use.
type Reservation struct {
	Call                     int64 // counts a run's granted reserves from 1
	API                      API
	Model                    string
	Input, Output, MinOutput int64
}

// Usage is the tokens that a call used. It is zero for one that the provider does not bill.
type Usage struct {
	Input                 int64 // cached or not
	CacheRead, CacheWrite int64 // parts of Input
	Output                int64 // reasoning included
	AtReserve             bool  // these are the reserve's figures, since the provider's never arrived
}

// heldPause is how long to wait for another run's calls, whose end nothing announces.
const heldPause = 250 * time.Millisecond

// A budget lets calls reserve in the order in which they came.
type budget struct {
	ledger  Ledger
	turn    *semaphore.Weighted
	granted int64 // guarded by turn
	stopped chan struct{}

	mu      sync.Mutex
	open    int
	settled chan struct{} // closed and replaced at each settlement
	failure *Failure
}

func newBudget(ledger Ledger) *budget {
	return &budget{ledger: ledger, turn: semaphore.NewWeighted(1), stopped: make(chan struct{}), settled: make(chan struct{})}
}

// reserve returns r with its number and the output cap that it was granted.
func (b *budget) reserve(ctx context.Context, r Reservation) (Reservation, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return r, err
	}
	defer b.turn.Release(1)
	r.Call = b.granted + 1
	for ctx.Err() == nil {
		if failure := b.err(); failure != nil {
			return r, failure
		}
		busy, settled := b.inFlight()
		ask := r
		if busy { // Most of what is in flight comes back, so to wait is better than to cut an answer short.
			ask.MinOutput = r.Output
		}
		output, err := b.ledger.Reserve(context.WithoutCancel(ctx), ask)
		var again <-chan time.Time
		switch {
		case err == nil:
			b.mu.Lock()
			b.open++
			b.mu.Unlock()
			b.granted, r.Output = r.Call, output
			return r, nil
		case errors.Is(err, ErrHeld):
			again = time.After(heldPause)
		case errors.Is(err, ErrNoRoom) && busy:
		case errors.Is(err, ErrNoRoom):
			return r, b.stop(BudgetSpent, err.Error())
		case errors.Is(err, ErrUnpriced):
			return r, b.stop(Unpriced, err.Error())
		default:
			return r, b.stop(LedgerFailed, "a model call could not be reserved: "+err.Error())
		}
		select {
		case <-settled:
		case <-again:
		case <-ctx.Done():
		}
	}
	return r, ctx.Err()
}

func (b *budget) settle(r Reservation, used Usage) {
	if err := b.ledger.Settle(context.Background(), r, used); err != nil {
		_ = b.stop(LedgerFailed, "a model call could not be settled: "+err.Error())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open--
	close(b.settled)
	b.settled = make(chan struct{})
}

// inFlight reports whether a reserve is open, and returns a channel that is closed when the next is settled.
func (b *budget) inFlight() (bool, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open > 0, b.settled
}

// stop ends all reserving, and returns the first reason that was given for that.
func (b *budget) stop(cause Cause, message string) *Failure {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure == nil {
		b.failure = &Failure{cause, message}
		close(b.stopped)
	}
	return b.failure
}

func (b *budget) err() *Failure {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}
