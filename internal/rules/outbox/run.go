package outbox

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const pastRuns table.Name = "op" // seq, attempt → Run

// A Run is one attempt. The zero Run is that of a directive that was never claimed.
type Run struct {
	Attempt  int64
	ClaimSeq int64
	Handle   chain.Hash
	Worker   string
	Hand     record.Hand
	OpenedAt int64
	Lease    guard.Lease
	// UsedBefore is the time that earlier runs used. Once this one ends, Lease.Used includes its own.
	UsedBefore int64

	Accepted  int64
	Spent     int64
	Artifacts []record.Artifact
	// How many records of each sort its hand has added.
	Heartbeats, Says, Notes, Attaches int64

	OutputSeq  int64 // the record with its output, or 0
	VerdictSeq int64 // its latest verdict record, or 0

	Cause    record.Cause // empty while it is open
	Reason   string
	ClosedAt int64
	EndSeq   int64 // 0 while a lapse is not yet recorded
	Lapsed   bool
	Signed   bool
}

// Code implements [table.Value].
func (r *Run) Code(c *table.Codec) {
	c.Ints(&r.Attempt, &r.Lease.Used)
	if r.Attempt == 0 {
		return
	}
	c.Fixed(r.Handle[:])
	table.Texts(c, &r.Worker, (*string)(&r.Hand), (*string)(&r.Cause), &r.Reason)
	c.Ints(&r.ClaimSeq, &r.OpenedAt, &r.Lease.From, &r.Lease.Until, &r.UsedBefore, &r.Heartbeats, &r.VerdictSeq,
		&r.Accepted, &r.Spent, &r.Says, &r.Notes, &r.Attaches, &r.OutputSeq, &r.ClosedAt, &r.EndSeq)
	c.Bools(&r.Lapsed, &r.Signed)
	table.List(c, &r.Artifacts, func(a *record.Artifact) {
		table.Texts(c, &a.Name)
		c.Fixed(a.SHA256[:])
		c.Ints(&a.Size)
	})
}

// Used returns the time that this run and those before it have used by now.
func (r *Run) Used(now int64) int64 {
	if r.Attempt > 0 && r.Cause == "" {
		return r.Lease.UsedAt(now)
	}
	return r.Lease.Used
}

// Voucher says who attests to the run's kind of hand. A worker key's statement covers the claim's hash,
// and so the kind of hand that the claim names.
func (r *Run) Voucher() record.Voucher {
	if r.Signed {
		return record.ByWorkerKey
	}
	return record.ByClaimer
}

// Attempt returns one of the item's runs, counting from 1.
func (it *Item) Attempt(t table.Tables, n int64) (run Run, ok bool) {
	if n == it.Run.Attempt {
		return it.Run, n > 0
	}
	ok = table.Load(t, pastRuns.Key().Int(it.Seq).Int(n), &run)
	return run, ok
}

// Amend lets a rule change one of the item's runs, which need not be the latest.
func (it *Item) Amend(t table.Tables, n int64, rule func(*Run) error) error {
	run, ok := it.Attempt(t, n)
	if !ok {
		return fault.Errorf(fault.NotFound, "directive %s has no attempt %d", it.ID, n)
	}
	if err := rule(&run); err != nil {
		return err
	}
	if n == it.Run.Attempt {
		it.Run = run
	} else {
		it.savePast(t, &run)
	}
	return nil
}

func (it *Item) savePast(t table.Tables, run *Run) {
	table.Save(t, pastRuns.Key().Int(it.Seq).Int(run.Attempt), run)
}
