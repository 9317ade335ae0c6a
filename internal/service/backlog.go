package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
)

func init() {
	handle(client.CheckBacklog, oneRow, (*Local).checkBacklog)
}

// checkBacklog says whether a pool that has nothing to claim now should wait: for a slot, an earlier
// step, or the delay after a failure. A longer delay, or a stopped queue, is not worth waiting for.
func (l *Local) checkBacklog(_ context.Context, req client.ClaimRequest) (out client.Backlog, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		out.Waiting = slices.ContainsFunc(poolLanes(req), func(lane directive.Lane) bool {
			return outbox.Coming(tx, tenant, cmp.Or(req.Topic, directive.DefaultTopic), lane, tx.Now, tx.Now+longestBackoff.Milliseconds())
		})
		return nil
	})
	return out, err
}

func poolLanes(req client.ClaimRequest) []directive.Lane {
	if req.Lane == "" {
		return directive.Lanes()
	}
	return []directive.Lane{req.Lane}
}
