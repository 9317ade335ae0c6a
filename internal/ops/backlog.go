package ops

import (
	"context"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/store"
)

// Backlog says whether a pool that has nothing to claim now should wait: for a slot, an earlier
// step, or the delay after a failure. A longer delay, or a stopped queue, is not worth waiting for.
func (l *Local) Backlog(_ context.Context, req api.ClaimRequest) (out api.Backlog, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		soon := func(it outbox.Item) bool { return it.NotBefore <= tx.Now+longestBackoff.Milliseconds() }
		for it := range outbox.Staged(tx, tenant, req.Topic, tx.Now) {
			head := it
			if it.Behind {
				q := outbox.LoadQueue(tx, tenant, it.Queue)
				head, _ = q.Head(tx, tenant, tx.Now)
			}
			out.Waiting = inLane(it.Lane, req.Lane) && settings.Slots(tx, it.Lane) > 0 && soon(head) &&
				(head.Status == api.Claimed || head.Status == api.Staged && head.Topic == req.Topic)
			if out.Waiting {
				break
			}
		}
		return nil
	})
	return out, err
}

func inLane(lane, wanted directive.Lane) bool { return wanted == "" || lane == wanted }
