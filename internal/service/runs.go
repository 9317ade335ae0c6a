package service

import (
	"cmp"
	"context"
	"math"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

func init() {
	handle(client.ShowRun, oneRow, (*Local).showRun)
	handle(client.ListRuns, rowPage, (*Local).listRuns)
}

// listRuns returns a page of a tenant's runs, the last to be claimed first.
func (l *Local) listRuns(_ context.Context, req client.RunsRequest) (out client.List[client.RunRow], err error) {
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		before := int64(math.MaxInt64)
		if req.Cursor != "" {
			attempt, it, err := readCursor(tx, tenant, req.Cursor)
			run, ok := it.Attempt(tx, attempt)
			if err != nil || !ok {
				return errCursor
			}
			before = run.ClaimSeq
		}
		out, err = page(outbox.Runs(tx, tenant, before, req.Limit+1), req.Limit,
			func(ref outbox.RunRef) (client.RunRow, error) {
				return runRow(tx, outbox.Load(tx, ref.Seq, tx.Now), ref.Attempt)
			},
			func(last client.RunRow) string { return cursor(last.Attempt, last.ID) })
		return err
	})
	return out, err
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
	row = client.RunRow{ID: it.ID, Tenant: it.Tenant}
	row.Run, row.Account, err = describeRun(tx, &run)
	return row, err
}
