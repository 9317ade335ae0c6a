package ops

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/proof"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.SignCheckpoint, oneRow, (*Local).signCheckpoint)
	handle(api.Prove, largest, (*Local).prove)
}

// signCheckpoint signs the chain as it stands.
func (l *Local) signCheckpoint(ctx context.Context, _ api.Empty) (out api.Checkpoint, err error) {
	err = l.withCheckpoint(ctx, func(_ *store.Tx, c proof.Checkpoint, _ ed25519.PrivateKey) error {
		out = api.Checkpoint{Origin: c.Origin, Records: c.Size, Root: c.Root.String(), Note: string(c.Note)}
		return nil
	})
	return out, err
}

// prove returns a directive's receipt.
func (l *Local) prove(ctx context.Context, req api.Target) (out api.Receipt, err error) {
	// As an update this records any lapse, so that the receipt does not end on a lease that is gone.
	if err := l.store.Update(func(tx *store.Tx) error { _, err := find(tx, req); return err }); err != nil && !errors.Is(err, store.ErrReadOnly) {
		return out, err
	}
	err = l.withCheckpoint(ctx, func(tx *store.Tx, c proof.Checkpoint, key ed25519.PrivateKey) error {
		it, err := find(tx, req)
		if err != nil {
			return err
		}
		if err := l.checkReceiptSize(tx, &it); err != nil {
			return err
		}
		receipt, err := proof.NewReceipt(tx, &it, c, key)
		if err == nil {
			out.Receipt, err = json.Marshal(receipt)
		}
		return err
	})
	return out, err
}

// withCheckpoint grows the tree a step at a time, letting others have the lock between steps.
func (l *Local) withCheckpoint(ctx context.Context, use func(*store.Tx, proof.Checkpoint, ed25519.PrivateKey) error) error {
	defer l.store.Progress(1, 1)
	for ; ctx.Err() == nil; time.Sleep(store.Yield) {
		var done bool
		err := l.store.Attest(func(tx *store.Tx, key ed25519.PrivateKey) error {
			var covered int64
			covered, done = proof.Grow(tx)
			if !done {
				l.store.Progress(covered, tx.Tip().Records)
				return nil
			}
			c, err := proof.NewCheckpoint(tx, l.store.Origin, key)
			if err != nil {
				return err
			}
			return use(tx, c, key)
		})
		if err != nil || done {
			return err
		}
	}
	return context.Cause(ctx)
}
