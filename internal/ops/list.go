package ops

import (
	"context"
	"math"
	"slices"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/clock"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

// Show returns one directive.
func (l *Local) Show(ctx context.Context, req api.ShowRequest) (out api.Entry, err error) {
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, func(tx *store.Tx) (bool, error) {
		it, err := findOwn(tx, api.Hold{Target: req.Target, Handle: req.Handle})
		if err == nil {
			out, err = entryAt(tx, it.Seq)
		}
		return !it.Status.Active() || it.Last != req.AfterSeq, err
	})
	return out, err
}

// List returns a page of a tenant's directives, the last to be appended first.
func (l *Local) List(_ context.Context, req api.ListRequest) (out api.List[api.Row], err error) {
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
			func(seq int64) (api.Row, error) { return rowAt(tx, seq) },
			func(last api.Row) string { return cursor(last.CreatedAtMS, last.ID) })
		return err
	})
	return out, err
}

func checkList(req api.ListRequest) ([]api.Status, error) {
	for _, status := range req.Statuses {
		if err := api.CheckOneOf("status", status, api.Statuses()); err != nil {
			return nil, err
		}
	}
	if req.Topic != "" {
		if err := api.CheckName("topic", req.Topic); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(api.Statuses(), func(status api.Status) bool {
		return len(req.Statuses) > 0 && !slices.Contains(req.Statuses, status)
	}), nil
}
