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

	Cause     record.Cause // empty while it is open
	Reason    string
	ClosedAt  int64
	EndSeq    int64 // 0 while a lapse is not yet recorded
	Lapsed    bool
	Signed    bool
	Recovered bool // its output is what the store made of the live log

	Supervision
}

// Supervision is what the rules know of a run from its grant on. It is zero if the run has none.
type Supervision struct {
	GrantSeq  int64
	ClaimHash chain.Hash // for a statement that comes after the run's end
	Covered   record.Covered
	Vouched   bool // a worker key signed its output

	CheckCommand chain.Hash // zero if the grant names no check
	CheckPassed  bool

	HasAPI    bool
	MeteredIn record.Unit // empty if Spent is its hand's word
	Usage     record.Usage
	LastCall  int64 // the latest record of a call, which has Usage
}

func (s *Supervision) code(c *table.Codec) {
	c.Ints(&s.GrantSeq)
	if s.GrantSeq == 0 {
		return
	}
	for _, hash := range []*chain.Hash{&s.ClaimHash, &s.Covered.Grant, &s.Covered.Check, &s.Covered.Net, &s.CheckCommand} {
		c.Fixed(hash[:])
	}
	c.Bools(&s.Vouched, &s.CheckPassed, &s.HasAPI)
	table.Texts(c, &s.MeteredIn)
	u := &s.Usage
	c.Ints(&s.LastCall, &u.Calls, &u.InputTokens, &u.OutputTokens, (*int64)(&u.Cost), &u.Unpriced, &u.AtReserve, &u.Overshoot)
}

// UsageWith returns the run's usage, given the traffic in its output. It is nil if nothing shows a gateway.
func (s *Supervision) UsageWith(net *record.Traffic) *record.RunUsage {
	switch {
	case net != nil:
		return &record.RunUsage{Usage: s.Usage, Refused: net.Refused}
	case s.HasAPI:
		return &record.RunUsage{Usage: s.Usage}
	}
	return nil
}

// HasActed reports whether anything is recorded that the run's hand said, did or printed.
func (r *Run) HasActed() bool {
	return r.Says+r.Notes+r.Attaches+r.LastCall+r.OutputSeq+r.VerdictSeq > 0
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
	c.Bools(&r.Lapsed, &r.Signed, &r.Recovered)
	r.code(c)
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

// Voucher says who attests to the run's kind of hand and its grant. A worker key's statement covers the
// hashes of the grant and of the claim, which names the kind of hand.
func (r *Run) Voucher() record.Voucher {
	if r.Signed || r.Vouched {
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
