package ops

import (
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

func init() {
	handleWrite(api.Nack, oneRow, (*Local).nack, replayChange)
	handleWrite(api.Release, oneRow, (*Local).release, replayChange)
	handleWrite(api.Cancel, oneRow, (*Local).cancel, replayChange)
	handleWrite(api.Extend, oneRow, (*Local).extend, replayChange)
}

// A decision finds a directive and makes the record that changes it. No record means that it is a repeat.
type decision func(*store.Tx) (outbox.Item, record.Body, error)

// change adds the record that decide makes for a directive.
func (l *Local) change(ctx context.Context, decide decision) (out api.Changed, err error) {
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
		out.Entry, err = l.shownEntry(tx, it.Seq)
		return err
	})
	return out, err
}

// replayChange answers as the first time was answered, with the row as it now stands.
func replayChange[Request any](l *Local, tx *store.Tx, _ Request, made access.Span) (out api.Changed, err error) {
	last, err := tx.Body(made.End - 1)
	if err != nil {
		return out, err
	}
	id, _ := record.About(last)
	out.Entry, err = l.shownEntry(tx, outbox.Find(tx, id))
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
func (l *Local) nack(ctx context.Context, req api.NackRequest) (api.Changed, error) {
	nack := &record.Nack{DelayMS: req.DelayMS, Reason: req.Reason}
	if err := outbox.CheckNack(nack); err != nil {
		return api.Changed{}, err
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

// release takes back a claim that reached no worker.
func (l *Local) release(ctx context.Context, req api.ReleaseRequest) (api.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := findLive(tx, req.Hold)
		if err == nil {
			err = l.checkNoGate(&it)
		}
		return it, &record.Release{Ref: it.Ref(), Reason: req.Reason}, err
	})
}

// cancel withdraws a directive.
func (l *Local) cancel(ctx context.Context, req api.CancelRequest) (api.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		if it.Status == api.Cancelled {
			return it, nil, err
		}
		return it, &record.Cancel{Ref: it.Ref(), Reason: req.Reason}, err
	})
}

// extend adds to a directive's limits.
func (l *Local) extend(ctx context.Context, req api.ExtendRequest) (api.Changed, error) {
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		return it, &record.Extend{Ref: it.Ref(), Extension: req.Extension}, err
	})
}
