package service

import (
	"context"
	"errors"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Heartbeat, renewal, (*Local).heartbeat, replayChange)
}

// After its first few, a run records at most one heartbeat in each gap, so that none floods the
// chain. The gap is shorter than a third of the shortest lease, which is how often workers renew.
const (
	freeHeartbeats = 100
	heartbeatGap   = 250 * time.Millisecond
)

var errTooSoon = fault.Errorf(fault.Unavailable, "the run's heartbeats come faster than one in %v", heartbeatGap).
	WithHint("Renew once in each third of the lease.")

// heartbeat renews a live lease. One that comes too soon writes nothing if the lease is nearly as it
// asks, and otherwise waits for the gap to pass.
func (l *Local) heartbeat(ctx context.Context, req client.HeartbeatRequest) (client.Changed, error) {
	if err := checkLease(req.LeaseMS); err != nil {
		return client.Changed{}, err
	}
	renew := func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := findLive(tx, req.Hold)
		renewal, lease := heartbeat(tx, &it, req.LeaseMS), it.Run.Lease
		switch {
		case err != nil || it.Run.Heartbeats < freeHeartbeats || !withinGap(tx.Now, lease.From):
			return it, renewal, err
		case withinGap(renewal.LeaseUntilMS, lease.Until):
			return it, nil, nil
		}
		return it, nil, errTooSoon
	}
	changed, err := l.change(ctx, renew)
	if errors.Is(err, errTooSoon) && clock.Pause(ctx, heartbeatGap) {
		return l.change(ctx, renew)
	}
	return changed, err
}

func withinGap(a, b int64) bool { return clock.Millis(a-b).Abs() < heartbeatGap }

func checkLease(ms int64) error {
	if ms < guard.MinLease.Milliseconds() || ms > guard.MaxLease.Milliseconds() {
		return fault.Errorf(fault.OutOfRange, "the lease is %v, but must be 1s to 300s", clock.Millis(ms))
	}
	return nil
}
