package service

import (
	"bytes"
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() { handleWrite(client.RecordGrant, oneRow, (*Local).recordGrant, replayChange) }

// recordGrant records a run's program and rights.
func (l *Local) recordGrant(ctx context.Context, req client.GrantRequest) (client.Changed, error) {
	granted := &record.Granted{Grant: req.Grant}
	if err := hands.CheckGrant(granted); err != nil {
		return client.Changed{}, err
	}
	if err := l.keepArgs(ctx, req); err != nil {
		return client.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := findLive(tx, req.Hold)
		granted.Ref = it.Ref()
		return it, granted, err
	})
}

// keepArgs puts a grant's arguments in evidence. A pool's runs all have the same, so most find them there, and
// are spared the flushes.
func (l *Local) keepArgs(ctx context.Context, req client.GrantRequest) error {
	file := req.Grant.Args
	if file == nil {
		return nil
	}
	missing := l.checkEvidence(*file)
	if missing == nil || len(req.Args) == 0 {
		return missing
	}
	if _, err := l.putEvidence(ctx, client.Upload{Hold: req.Hold, Content: bytes.NewReader(req.Args)}); err != nil {
		return err
	}
	return l.checkEvidence(*file)
}
