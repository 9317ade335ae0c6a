package service

import (
	"cmp"
	"context"
	"iter"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

func init() {
	handle(client.ReadEvents, megabytes, (*Local).readEvents)
}

// One answer holds the lock for at most so many lines and bytes.
const (
	maxEvents     = 2000
	maxEventBytes = 2 << 20
)

// readEvents returns lines of the chain, each checked against its hash, without reading those before.
func (l *Local) readEvents(ctx context.Context, req client.EventsRequest) (out client.Events, err error) {
	if req.From < 0 || req.Limit < 0 {
		return out, fault.Errorf(fault.OutOfRange, "a seq and a limit cannot be negative")
	}
	limit := min(cmp.Or(req.Limit, maxEvents), maxEvents)
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, func(tx *store.Tx) (bool, error) {
		out = client.Events{Next: req.From, Records: tx.Tip().Records}
		seqs := countFrom(req.From, tx.Tip().Records)
		if req.ID != "" {
			it, err := find(tx, client.Target{Scope: req.Scope, ID: req.ID})
			if err != nil {
				return true, err
			}
			seqs = outbox.Records(tx, it.Seq, req.From)
		}
		size := 0
		for seq := range seqs {
			line := tx.Line(seq)
			out.Lines, out.Next, size = append(out.Lines, line), seq+1, size+len(line)
			if len(out.Lines) == limit || size >= maxEventBytes {
				break
			}
		}
		return len(out.Lines) > 0, nil
	})
	return out, err
}

func countFrom(from, to int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for n := from; n < to; n++ {
			if !yield(n) {
				return
			}
		}
	}
}
