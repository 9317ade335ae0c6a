package service

import (
	"context"
	"math"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.Show, oneRow, (*Local).show)
	handle(client.ListDirectives, rowPage, (*Local).listDirectives)
}

// show returns one directive.
func (l *Local) show(ctx context.Context, req client.ShowRequest) (out client.Entry, err error) {
	var done bool
	look := func(tx *store.Tx) (bool, error) {
		it, own, err := findOwn(tx, client.Hold{Target: req.Target, Handle: req.Handle})
		// The row is loaded only once the wait is over, so that a waiter holds none.
		done = req.WaitMS <= 0 || !it.Status.Active() || it.Last != req.AfterSeq || own.Attempt < it.Run.Attempt
		if err == nil && done {
			out, err = l.shownEntry(tx, it.Seq)
		}
		return done, err
	}
	if err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, look); err != nil || done {
		return out, err
	}
	req.WaitMS = 0
	return l.show(ctx, req)
}

// listDirectives returns a page of a tenant's directives, the last to be appended first.
func (l *Local) listDirectives(_ context.Context, req client.ListRequest) (out client.List[client.Row], err error) {
	statuses, err := checkList(req)
	if err != nil {
		return out, err
	}
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		before := int64(math.MaxInt64)
		if req.Cursor != "" {
			_, it, err := readCursor(tx, tenant, req.Cursor)
			if err != nil {
				return err
			}
			before = it.Seq
		}
		filter := outbox.Filter{Tenant: tenant, Topic: req.Topic, Statuses: statuses}
		out, err = page(outbox.List(tx, filter, before, req.Limit+1, tx.Now), req.Limit,
			func(seq int64) (client.Row, error) { return rowAt(tx, seq) },
			func(last client.Row) string { return cursor(last.CreatedAtMS, last.ID) })
		return err
	})
	return out, err
}

func checkList(req client.ListRequest) ([]client.Status, error) {
	for _, status := range req.Statuses {
		if err := fault.CheckOneOf("status", status, record.Statuses()); err != nil {
			return nil, err
		}
	}
	if req.Topic != "" {
		if err := fault.CheckName("topic", req.Topic); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(record.Statuses(), func(status client.Status) bool {
		return len(req.Statuses) > 0 && !slices.Contains(req.Statuses, status)
	}), nil
}
