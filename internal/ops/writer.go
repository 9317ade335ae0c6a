package ops

import (
	"context"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/store"
	"github.com/irin/irin/internal/text"
)

// asWriter runs a producer's change. One whose claim is gone gets a disarm recorded instead, and an
// arm whose window is over is ended for good, so that no step of the clock revives either.
func (l *Local) asWriter(ctx context.Context, holder string, f func(*store.Tx) error) error {
	var refused error
	err := l.update(ctx, func(tx *store.Tx) error {
		refused = nil // the store may run this again
		if tx.Repeated() {
			// After a disarm alone, judging again gives the same refusal.
			last, err := lastMade(tx)
			if err != nil {
				return err
			}
			if last.Kind() != (record.Disarm{}).Kind() {
				return f(tx)
			}
		}
		s := spend.Load(tx)
		if refused = s.HeldBy(holder, tx.Now); refused != nil {
			return tx.Add(&record.Disarm{Reason: "the producer " + text.Clip(holder, 64) + " found its writer claim gone"})
		}
		if err := endLapsedArm(tx); err != nil {
			return err
		}
		refused = tx.Try(f)
		return nil
	})
	if err != nil {
		return err
	}
	return refused
}

// ClaimWriter makes a producer the store's only one. A reserve that the last one left open counts in full.
func (l *Local) ClaimWriter(ctx context.Context, req record.WriterClaim) (api.Empty, error) {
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

// RenewWriter renews a producer's claim.
func (l *Local) RenewWriter(ctx context.Context, req record.WriterRenew) (api.Empty, error) {
	return api.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}

// ReleaseWriter gives up a producer's claim.
func (l *Local) ReleaseWriter(ctx context.Context, req record.WriterRelease) (api.Empty, error) {
	return api.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}
