package service

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// A handle shows its own run and those before it. Of later runs it learns only how many there are,
// and the directive's status.

// shownEntry is entryAt for the answer to a request that may have shown a handle.
func (l *Local) shownEntry(tx *store.Tx, seq int64) (client.Entry, error) {
	entry, err := entryAt(tx, seq)
	// A claim that was released has no run, and only a repeat is answered for its handle.
	if err != nil || l.shown == "" || entry.Row.Attempts < 2 && (l.once == nil || l.once.first) {
		return entry, err
	}
	it := outbox.Load(tx, seq, tx.Now)
	own := runOf(tx, &it, l.shown)
	if own.Attempt == it.Run.Attempt {
		return entry, nil
	}
	row := &entry.Row
	row.LastError, row.AckedAtMS = orNull(own.Reason), nil
	row.WorkerProvenance.Status = (&outbox.Item{Run: own}).Provenance()
	entry.LastSeq = max(own.ClaimSeq, own.EndSeq, own.OutputSeq)
	entry.Limits.UsedMS, entry.Limits.Spent, entry.Limits.NotBeforeMS = own.Used(tx.Now), 0, 0
	for n := range own.Attempt {
		run, _ := it.Attempt(tx, n+1)
		entry.Limits.Spent += run.Spent
	}
	if row.Run, row.Account = nil, nil; own.Attempt > 0 {
		row.Run = new(client.Run)
		*row.Run, row.Account, err = describeRun(tx, &own)
	}
	return entry, err
}

// visibleTo returns the test of which of a directive's records the holder of a run may read.
func visibleTo(tx *store.Tx, it *outbox.Item, own *outbox.Run) func(seq int64, body record.Body) bool {
	next, followed := it.Attempt(tx, own.Attempt+1)
	return func(seq int64, body record.Body) bool {
		// A run's output may be recorded after the next run has begun.
		if output, ok := body.(*record.Output); ok {
			return output.Attempt <= own.Attempt
		}
		return !followed || seq < next.ClaimSeq
	}
}
