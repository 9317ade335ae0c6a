package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.CheckBacklog, oneRow, (*Local).checkBacklog)
}

// checkBacklog says whether a pool that has nothing to claim now should wait: for a slot, an earlier
// step, or the delay after a failure. A longer delay, or a stopped queue, is not worth waiting for.
func (l *Local) checkBacklog(_ context.Context, req api.ClaimRequest) (out api.Backlog, err error) {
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

func poolLanes(req api.ClaimRequest) []directive.Lane {
	if req.Lane == "" {
		return directive.Lanes()
	}
	return []directive.Lane{req.Lane}
}
