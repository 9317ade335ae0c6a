package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/gateway"
)

// reserveWait is how long the store may hold a reserve that waits for calls under way. The gateway then asks again.
const reserveWait = time.Second

// A ledger keeps a run's model calls on the chain. It is the gateway's [gateway.Ledger].
type ledger struct {
	hand  client.Hand
	lease *client.Lease

	mu       sync.Mutex
	reserves map[int64]int64 // the store's number for each open call
	reserved bool            // any call, so far
	dailyCap bool            // it was the cap on all hands, and not this run's budget, that refused or lowered the last call
}

// A refusal is one of the gateway's errors, in the store's words.
type refusal struct {
	error
	kind error
}

func (r refusal) Unwrap() error { return r.kind }

// Reserve implements [gateway.Ledger].
func (l *ledger) Reserve(ctx context.Context, r gateway.Reservation) (int64, error) {
	req := client.ReserveCallRequest{
		Hold: l.hand.Hold, Model: r.Model, WaitMS: reserveWait.Milliseconds(),
		InputTokens: min(r.Input, guard.MaxTokens), OutputTokens: min(r.Output, guard.MaxTokens), MinOutput: min(r.MinOutput, guard.MaxTokens),
	}
	reserved, err := whileLeased(ctx, l.lease, func(ctx context.Context) (client.Reservation, error) {
		return client.ReserveCall.Do(ctx, l.hand.Conn, req)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.dailyCap = fault.Is(err, fault.OverCeiling); {
	case l.dailyCap, fault.Is(err, fault.OverBudget):
		return 0, refusal{err, gateway.ErrNoRoom}
	case fault.Is(err, fault.Timeout):
		return 0, refusal{err, gateway.ErrHeld}
	case fault.Is(err, fault.Unpriced):
		return 0, refusal{fmt.Errorf("%w. %s", err, fault.Classify(err).Hint), gateway.ErrUnpriced}
	case err != nil:
		return 0, err
	}
	l.reserves[r.Call], l.reserved, l.dailyCap = reserved.Call, true, reserved.DailyCap
	return reserved.OutputTokens, nil
}

// Settle implements [gateway.Ledger].
func (l *ledger) Settle(ctx context.Context, r gateway.Reservation, used gateway.Usage) error {
	l.mu.Lock()
	req := client.SettleCallRequest{Hold: l.hand.Hold, Call: l.reserves[r.Call]}
	delete(l.reserves, r.Call)
	l.mu.Unlock()
	if !used.AtReserve {
		req.Used = new(Tokens(used))
	}
	_, err := whileLeased(ctx, l.lease, func(ctx context.Context) (client.Empty, error) { return client.SettleCall.Do(ctx, l.hand.Conn, req) })
	return err
}

func (l *ledger) reachedDailyCap() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dailyCap
}

func (l *ledger) hasReserved() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reserved
}

// Tokens returns a call's usage as prices count it. A provider's figures are held to what a record can hold.
func Tokens(used gateway.Usage) guard.Tokens {
	held := func(n int64) int64 { return min(max(n, 0), guard.MaxTokens) }
	return guard.Tokens{
		Input: held(used.Input - used.CacheRead - used.CacheWrite), CacheRead: held(used.CacheRead), CacheWrite: held(used.CacheWrite),
		Output: held(used.Output),
	}
}
