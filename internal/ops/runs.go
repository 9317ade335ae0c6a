package ops

import (
	"cmp"
	"context"
	"math"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.ShowRun, oneRow, (*Local).showRun)
	handle(api.ListRuns, rowPage, (*Local).listRuns)
}

// listRuns returns a page of a tenant's runs, the last to be claimed first.
func (l *Local) listRuns(_ context.Context, req api.RunsRequest) (out api.List[api.RunRow], err error) {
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
			func(ref outbox.RunRef) (api.RunRow, error) {
				return runRow(tx, outbox.Load(tx, ref.Seq, tx.Now), ref.Attempt)
			},
			func(last api.RunRow) string { return cursor(last.Attempt, last.ID) })
		return err
	})
	return out, err
}

// showRun returns one run of a directive.
func (l *Local) showRun(_ context.Context, req api.RunRequest) (out api.RunRow, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		it, own, err := findOwn(tx, api.Hold{Target: req.Target, Handle: req.Handle})
		if err != nil {
			return err
		}
		if own.Attempt < min(req.Attempt, it.Run.Attempt) {
			return api.Errorf(api.InvalidHandle, "the handle is of attempt %d, and reads no later run", own.Attempt)
		}
		out, err = runRow(tx, it, cmp.Or(req.Attempt, own.Attempt))
		return err
	})
	return out, err
}

func runRow(tx *store.Tx, it outbox.Item, attempt int64) (row api.RunRow, err error) {
	run, ok := it.Attempt(tx, attempt)
	switch {
	case it.Run.Attempt == 0:
		return row, api.Errorf(api.NotFound, "directive %s has had no run", it.ID).
			WithHint("`irin outbox show` gives its status.")
	case !ok:
		return row, api.Errorf(api.NotFound, "directive %s has no attempt %d", it.ID, attempt).
			WithHint("Its attempts are 1 to %d.", it.Run.Attempt)
	}
	row = api.RunRow{ID: it.ID, Tenant: it.Tenant}
	row.Run, row.Account, err = describeRun(tx, &run)
	return row, err
}
