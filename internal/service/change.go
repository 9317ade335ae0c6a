package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Nack, oneRow, (*Local).nack, replayChange)
	handleWrite(client.Release, oneRow, (*Local).release, replayChange)
	handleWrite(client.Cancel, oneRow, (*Local).cancel, replayChange)
	handleWrite(client.Extend, oneRow, (*Local).extend, replayChange)
	handleWrite(client.Heartbeat, renewal, (*Local).heartbeat, replayChange)
}

// A decision finds a directive and makes the record that changes it. No record means that it is a repeat.
type decision func(*store.Tx) (outbox.Item, record.Body, error)

// change adds the record that decide makes for a directive.
func (l *Local) change(ctx context.Context, decide decision) (out client.Changed, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		it, body, err := decide(tx)
		if err != nil {
			return err
		}
		out.Repeated = body == nil
		if body != nil {
			if err := tx.Add(body); err != nil {
				return err
			}
		}
		if l.minimal {
			out.Row = client.Row{ID: it.ID, Status: outbox.Load(tx, it.Seq, tx.Now).Status}
			return nil
		}
		out.Entry, err = l.visibleEntry(tx, it.Seq)
		return err
	})
	return out, err
}

// replayRow answers a repeat with the row as it now stands.
func replayRow[Request any](l *Local, tx *store.Tx, _ Request, made access.Span) (out client.Changed, err error) {
	last, err := tx.Body(made.End - 1)
	if err != nil {
		return out, err
	}
	id, _ := record.About(last)
	out.Entry, err = l.visibleEntry(tx, outbox.Find(tx, id))
	return out, err
}

// replayChange is [replayRow] for a request that failed the first time, if the store stopped its run instead.
func replayChange[Request any](l *Local, tx *store.Tx, req Request, made access.Span) (client.Changed, error) {
	out, err := replayRow(l, tx, req, made)
	if err != nil {
		return out, err
	}
	last, err := tx.Body(made.End - 1)
	switch stop, _ := last.(*record.Stop); {
	case err != nil || stop == nil:
	case stop.Cause == record.GateRefused:
		err = gateRefusal(stop.Reason, &out.Row)
	case stop.Cause == record.Budget:
		err = budgetStop(stop.Reason)
	}
	return out, err
}

// nack gives work back.
func (l *Local) nack(ctx context.Context, req client.NackRequest) (client.Changed, error) {
	nack := &record.Nack{DelayMS: req.DelayMS, Reason: req.Reason}
	if err := outbox.CheckNack(nack); err != nil {
		return client.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, run, err := findRun(tx, req.Hold)
		if err != nil || run.Cause == record.Nacked {
			return it, nil, err
		}
		nack.Ref = it.Ref()
		return it, nack, checkLive(&it, &run)
	})
}

// release takes back a claim that reached no worker, or whose command never started.
func (l *Local) release(ctx context.Context, req client.ReleaseRequest) (client.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := findLive(tx, req.Hold)
		if err == nil {
			err = cmp.Or(l.checkNoGate(&it), l.checkNoLog(&it))
		}
		return it, &record.Release{Ref: it.Ref(), Reason: req.Reason}, err
	})
}

// cancel withdraws a directive.
func (l *Local) cancel(ctx context.Context, req client.CancelRequest) (client.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		if it.Status == client.Cancelled {
			return it, nil, err
		}
		return it, &record.Cancel{Ref: it.Ref(), Reason: req.Reason}, err
	})
}

// extend adds to a directive's limits.
func (l *Local) extend(ctx context.Context, req client.ExtendRequest) (client.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		return it, &record.Extend{Ref: it.Ref(), Extension: req.Extension}, err
	})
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
	if errors.Is(err, errTooSoon) && l.store.batched == nil && clock.Pause(ctx, heartbeatGap) {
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
