package service

import (
	"context"
	"crypto"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/verify"
)

func init() {
	handle(client.SignCheckpoint, oneRow, (*Local).signCheckpoint)
	handle(client.Prove, largest, (*Local).prove)
	handle(client.ProveAgainst, largest, (*Local).proveAgainst)
}

// signCheckpoint signs the chain as it stands.
func (l *Local) signCheckpoint(ctx context.Context, _ client.Empty) (out client.Checkpoint, err error) {
	err = l.withCheckpoint(ctx, func(_ *store.Tx, c verify.Checkpoint, _ crypto.Signer) error {
		out = describeCheckpoint(c)
		return nil
	})
	return out, err
}

// prove returns a directive's receipt.
func (l *Local) prove(ctx context.Context, req client.Target) (client.Receipt, error) {
	return l.proveAgainst(ctx, client.ProveRequest{Target: req})
}

// proveAgainst returns a receipt that is tied to the caller's checkpoints, and to the store's cosigned ones.
func (l *Local) proveAgainst(ctx context.Context, req client.ProveRequest) (out client.Receipt, err error) {
	given, err := proof.ParseGiven(req.Checkpoints)
	if err != nil {
		return out, err
	}
	// As an update this records any lapse, so that the receipt does not end on a lease that is gone.
	if err := l.store.Update(func(tx *store.Tx) error { _, err := find(tx, req.Target); return err }); err != nil && !errors.Is(err, store.ErrReadOnly) {
		return out, err
	}
	kept, err := cosigned.Read(l.store.Dir, l.store.Identity().Origin)
	if err != nil {
		return out, err
	}
	err = l.withCheckpoint(ctx, func(tx *store.Tx, c verify.Checkpoint, key crypto.Signer) error {
		it, err := find(tx, req.Target)
		if err != nil {
			return err
		}
		if err := l.checkReceiptSize(tx, &it); err != nil {
			return err
		}
		receipt, err := proof.NewReceipt(tx, &it, c, key)
		if err == nil {
			err = proof.Tie(tx, receipt, c, given, proof.Dating(tx, &it, c.Origin, kept))
		}
		if err == nil {
			out.Receipt, err = json.Marshal(receipt)
		}
		return err
	})
	return out, err
}

// withCheckpoint runs use with a new checkpoint, and the key that signed it.
func (l *Local) withCheckpoint(ctx context.Context, use func(*store.Tx, verify.Checkpoint, crypto.Signer) error) error {
	var key crypto.Signer
	attest := func(step func(*store.Tx) error) error {
		return l.store.Attest(func(tx *store.Tx, signer crypto.Signer) error {
			key = signer
			return step(tx)
		})
	}
	return l.withTree(ctx, attest, func(tx *store.Tx) error {
		c, err := proof.NewCheckpoint(tx, l.store.Identity().Origin, key)
		if err != nil {
			return err
		}
		return use(tx, c, key)
	})
}

// withTree runs use once the Merkle tree is grown. It grows it a step in each view, letting others have the lock between.
func (l *Local) withTree(ctx context.Context, view func(func(*store.Tx) error) error, use func(*store.Tx) error) error {
	defer l.store.Progress(1, 1)
	for ; ctx.Err() == nil; time.Sleep(store.RoundPause) {
		var done bool
		err := view(func(tx *store.Tx) error {
			var covered int64
			if covered, done = proof.Grow(tx); !done {
				l.store.Progress(covered, tx.Tip().Records)
				return nil
			}
			return use(tx)
		})
		if err != nil || done {
			return err
		}
	}
	return context.Cause(ctx)
}
