package service

import (
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

func init() {
	handle(client.ProveConsistency, oneRow, (*Local).proveConsistency)
	handle(client.ListCosigned, megabytes, (*Local).listCosigned)
	handle(client.KeepCosigned, megabytes, (*Local).keepCosigned)
}

func (l *Local) proveConsistency(ctx context.Context, req client.ConsistencyRequest) (out client.Consistency, err error) {
	err = l.withTree(ctx, l.store.View, func(tx *store.Tx) error {
		if origin := l.store.Identity().Origin; req.Origin != "" && req.Origin != origin {
			return fault.Errorf(fault.Conflict, "the log is now %s, and not %+.80q", origin, req.Origin).WithHint("Take a new checkpoint.")
		}
		hashes, err := proof.Consistency(tx, req.From, req.To)
		out.Proof = make([]string, len(hashes))
		for i, hash := range hashes {
			out.Proof[i] = hash.String()
		}
		return err
	})
	return out, err
}

func (l *Local) listCosigned(context.Context, client.Empty) (out client.List[client.Checkpoint], err error) {
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	// The view checks the caller's token, and finishes any succession.
	if err := l.store.View(func(*store.Tx) error { return nil }); err != nil {
		return out, err
	}
	kept, err := cosigned.Read(l.store.Dir, l.store.Identity().Origin)
	for _, c := range kept {
		out.Items = append(out.Items, describeCheckpoint(c))
	}
	return out, err
}

func (l *Local) keepCosigned(ctx context.Context, req client.KeepRequest) (out client.Checkpoint, err error) {
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	c, err := verify.ParseCheckpoint([]byte(req.Note))
	if err != nil {
		return out, err
	}
	err = l.withTree(ctx, l.store.View, func(tx *store.Tx) error {
		return proof.CheckOwn(tx, l.store.Identity().Origin, c, proof.LogKeys(tx))
	})
	if err != nil {
		return out, err
	}
	return describeCheckpoint(c), cosigned.Keep(ctx, l.store.Store, c)
}

func describeCheckpoint(c verify.Checkpoint) client.Checkpoint {
	return client.Checkpoint{Origin: c.Origin, Records: c.Size, Root: c.Root.String(), Note: string(c.Note)}
}
