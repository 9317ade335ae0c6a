package ops

import (
	"cmp"
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/store"
	"github.com/irin/irin/internal/text"
)

func init() {
	handleWrite(api.ClaimWriter, oneRow, (*Local).claimWriter, replayEmpty)
	handleWrite(api.RenewWriter, renewal, (*Local).renewWriter, replayEmpty)
	handleWrite(api.ReleaseWriter, oneRow, (*Local).releaseWriter, replayEmpty)
}

// asWriter runs a producer's change. One whose claim is gone gets a disarm recorded instead, and an
// arm whose window is over is ended for good, so that no step of the clock revives either.
func (l *Local) asWriter(ctx context.Context, holder string, f func(*store.Tx) error) error {
	var refused error
	err := l.store.Update(func(tx *store.Tx) error {
		if refused = l.checkFirstTime(tx); refused != nil {
			return nil //nolint:nilerr // It is returned below.
		}
		s := spend.Load(tx)
		if refused = s.HeldBy(holder, tx.Now); refused != nil {
			return tx.Add(&record.Disarm{Reason: "the producer " + text.Clip(holder, 64) + " found its writer claim gone"})
		}
		if err := endLapsedArm(tx); err != nil {
			return err
		}
		refused = tx.Try(func(tx *store.Tx) error { return l.apply(ctx, tx, f) })
		return nil
	})
	return cmp.Or(err, refused)
}

func replayEmpty[Request any](*Local, *store.Tx, Request, access.Span) (api.Empty, error) {
	return api.Empty{}, nil
}

// claimWriter makes a producer the store's only one. A reserve that the last one left open counts in full.
func (l *Local) claimWriter(ctx context.Context, req record.WriterClaim) (api.Empty, error) {
	return api.Empty{}, l.update(ctx, func(tx *store.Tx) error {
		if err := tx.Add(&req); err != nil {
			return err
		}
		open := spend.Load(tx).Open
		if open.Seq == 0 {
			return nil
		}
		settle := open.Settlement(nil, false)
		settle.Refusal = "its producer was gone before it settled"
		return tx.Add(settle)
	})
}

// renewWriter renews a producer's claim.
func (l *Local) renewWriter(ctx context.Context, req record.WriterRenew) (api.Empty, error) {
	return api.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}

// releaseWriter gives up a producer's claim.
func (l *Local) releaseWriter(ctx context.Context, req record.WriterRelease) (api.Empty, error) {
	return api.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}
