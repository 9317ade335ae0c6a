package service

import (
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// history returns who did what to a directive, oldest first. A worker's token reads only its own run, and so gets none.
func (l *Local) history(tx *store.Tx, it *outbox.Item) (deeds []client.Deed, err error) {
	if token := l.store.token; token != nil && token.Role == record.AsWorker {
		return nil, nil
	}
	err = tx.WalkBack(it.Last, func(seq int64, body record.Body) bool {
		if deed := tx.Deed(seq); seq != it.Seq && deed.Explain(body) {
			if deed.Worker != "" {
				deed.Worker = tx.WorkerName(seq, deed.Worker)
			}
			deeds = append(deeds, deed)
		}
		return len(deeds) < client.MaxHistory-1
	})
	deeds = append(deeds, tx.Deed(it.Seq))
	slices.Reverse(deeds)
	return deeds, err
}

// authorAt returns who made a record, or nil for the seq 0, which stands for none.
func authorAt(tx *store.Tx, seq int64) *client.Author {
	if seq == 0 {
		return nil
	}
	return new(tx.Author(seq))
}
