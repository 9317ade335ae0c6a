package service

import (
	"cmp"
	"context"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

func init() {
	handle(client.Show, rowWithItems, (*Local).show)
	handle(client.ShowRun, oneRow, (*Local).showRun)
	handle(client.ShowQueue, rowPage, (*Local).showQueue)
	handle(client.ListQueues, namePage, (*Local).listQueues)
}

// show returns one directive.
func (l *Local) show(ctx context.Context, req client.ShowRequest) (out client.Entry, err error) {
	var done bool
	look := func(tx *store.Tx) (bool, error) {
		it, own, err := findOwn(tx, client.Hold{Target: req.Target, Handle: req.Handle})
		// The row is loaded only once the wait is over, so that a waiter holds none.
		done = req.WaitMS <= 0 || !it.Status.Active() || it.Last != req.AfterSeq || own.Attempt < it.Run.Attempt
		if err == nil && done {
			out, err = l.visibleEntry(tx, it.Seq)
		}
		if err == nil && done {
			out.Row.Inbox, err = l.itemsAbout(tx, &it, own.Attempt)
		}
		if err == nil && done && req.History {
			out.Row.History, err = l.history(tx, &it)
		}
		return done, err
	}
	if err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, look); err != nil || done {
		return out, err
	}
	req.WaitMS = 0
	return l.show(ctx, req)
}

// showRun returns one run of a directive.
func (l *Local) showRun(_ context.Context, req client.RunRequest) (out client.RunRow, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		it, own, err := findOwn(tx, client.Hold{Target: req.Target, Handle: req.Handle})
		if err != nil {
			return err
		}
		if own.Attempt < min(req.Attempt, it.Run.Attempt) {
			return fault.Errorf(fault.InvalidHandle, "the handle is of attempt %d, and reads no later run", own.Attempt)
		}
		out, err = runRow(tx, it, cmp.Or(req.Attempt, own.Attempt))
		return err
	})
	return out, err
}

func runRow(tx *store.Tx, it outbox.Item, attempt int64) (row client.RunRow, err error) {
	run, ok := it.Attempt(tx, attempt)
	switch {
	case it.Run.Attempt == 0:
		return row, fault.Errorf(fault.NotFound, "directive %s has had no run", it.ID).
			WithHint("`irin outbox show` gives its status.")
	case !ok:
		return row, fault.Errorf(fault.NotFound, "directive %s has no attempt %d", it.ID, attempt).
			WithHint("Its attempts are 1 to %d.", it.Run.Attempt)
	}
	row = client.RunRow{ID: it.ID, Tenant: it.Tenant, Subject: it.Subject(), BudgetUnit: string(it.Unit)}
	row.Run, row.Account, err = describeRun(tx, &run)
	row.Dropped = dropsOf(tx, &row.Run, row.Account)
	return row, err
}

// listQueues returns a page of a tenant's queues, by name.
func (l *Local) listQueues(_ context.Context, req client.QueueRequest) (out client.List[client.Queue], err error) {
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		out, err = page(outbox.Queues(tx, tenant, req.Cursor, req.Limit+1), req.Limit,
			func(q outbox.Queue) (client.Queue, error) { return describeQueue(tx, tenant, q), nil },
			func(last client.Queue) string { return last.Name })
		return err
	})
	return out, err
}

// showQueue returns one queue, and a page of its steps.
func (l *Local) showQueue(_ context.Context, req client.QueueRequest) (out client.QueueSteps, err error) {
	from, err := numberCursor(req.Page, 0)
	if err = cmp.Or(err, fault.CheckName("queue", req.Name)); err != nil {
		return out, err
	}
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		q := outbox.LoadQueue(tx, tenant, req.Name)
		if q.Steps == 0 {
			return fault.Errorf(fault.NotFound, "there is no queue %q", req.Name).WithHint("`irin queue list` shows them.")
		}
		out.Queue = describeQueue(tx, tenant, q)
		var seqs []int64
		for n := from; n < q.Steps && len(seqs) <= req.Limit; n++ {
			seqs = append(seqs, q.Step(tx, tenant, n))
		}
		out.Steps, err = page(seqs, req.Limit, func(seq int64) (client.Row, error) { return rowAt(tx, seq) },
			func(client.Row) string { return strconv.FormatInt(from+int64(req.Limit), 10) })
		return err
	})
	return out, err
}

func describeQueue(tx *store.Tx, tenant string, q outbox.Queue) client.Queue {
	out := client.Queue{Name: q.Name, Lane: q.Lane, Steps: q.Steps, Done: q.Done, State: "drained"}
	head, ok := q.Head(tx, tenant, tx.Now)
	if !ok {
		return out
	}
	out.Head, out.Slot = &head.ID, outbox.Slot{Tenant: tenant, Queue: q.Name}.Taken(tx, q.Lane, tx.Now)
	switch {
	case head.Status == client.Claimed:
		out.State = "running"
	case head.Status != client.Staged:
		out.State = "stopped"
	case out.Slot:
		out.State = "between steps"
	default:
		out.State = "waiting"
	}
	return out
}
