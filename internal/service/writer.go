package service

import (
	"cmp"
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handleWrite(client.ClaimWriter, oneRow, (*Local).claimWriter, replayEmpty)
	handleWrite(client.RenewWriter, renewal, (*Local).renewWriter, replayEmpty)
	handleWrite(client.ReleaseWriter, oneRow, (*Local).releaseWriter, replayEmpty)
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

func replayEmpty[Request any](*Local, *store.Tx, Request, access.Span) (client.Empty, error) {
	return client.Empty{}, nil
}

// claimWriter makes a producer the store's only one. A reserve that the last one left open counts in full.
func (l *Local) claimWriter(ctx context.Context, req record.WriterClaim) (client.Empty, error) {
	return client.Empty{}, l.update(ctx, func(tx *store.Tx) error {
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
func (l *Local) renewWriter(ctx context.Context, req record.WriterRenew) (client.Empty, error) {
	return client.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}

// releaseWriter gives up a producer's claim.
func (l *Local) releaseWriter(ctx context.Context, req record.WriterRelease) (client.Empty, error) {
	return client.Empty{}, l.asWriter(ctx, req.Holder, adding(&req))
}
