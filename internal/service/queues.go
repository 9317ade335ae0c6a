package service

import (
	"cmp"
	"context"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

func init() {
	handle(client.ShowQueue, rowPage, (*Local).showQueue)
	handle(client.ListQueues, namePage, (*Local).listQueues)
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
