// Package outbox holds the rules for directives and their runs. Start with [Item] and [OnItem]. Then
// follow a directive: it is staged (stage.go), claimed (lease.go), and delivered (ack.go) or stopped
// (stop.go). The views (views.go) serve the queries in query.go, sift.go and next.go.
//
// Time takes effect without a record: [Load] returns an item as it stands at a given moment, with a
// lapsed lease ended and a passed TTL shown as expired.
package outbox

import (
	"iter"
	"slices"
	"sync"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const (
	// Items are keyed by seq, not by ID, so that a batch of new ones touches few pages.
	items table.Name = "oi" // seq → Item
	ids   table.Name = "od" // ID → seq, below 0 for an earlier log's
)

// An Item is what the rules know of a directive.
type Item struct {
	Seq    int64 // of its directive record
	Last   int64 // the seq of its latest record other than a heartbeat or a call's
	ID     directive.ID
	Tenant string
	Signer string
	Verbs  verbs
	Status record.Status
	Path   string // its subject, if that is an absolute path

	Topic    string
	Lane     directive.Lane
	Priority int64
	Queue    string
	Step     int64 // its place in the queue, from 1
	Behind   bool  // an earlier step of its queue is unfinished

	AppendedAt  int64
	ExpiresAt   int64
	ExpirySeq   int64 // the record that set ExpiresAt
	NotBefore   int64
	MaxAttempts int64
	Ceiling     int64
	Silence     int64
	Budget      int64
	Unit        record.Unit // of the budget
	SpentBefore int64       // by the runs before Run
	Releases    int64       // claims that were taken back

	LastError  string
	AckedAt    int64
	AccountSeq int64 // the record with its latest account, or 0
	ByOperator bool  // acked by the operator
	Run        Run   // the latest

	spelled string // its subject, if that is not Path
	placed  placement
}

// verbs has a bit for each of [fence.AllowedActions].
type verbs int64

func verbBit(verb fence.Action) verbs { return 1 << slices.Index(fence.AllowedActions(), verb) }

// Code implements [table.Value].
func (it *Item) Code(c *table.Codec) {
	c.Fixed(it.ID[:])
	table.Texts(c, &it.Tenant, &it.Signer, (*string)(&it.Status), &it.Topic, (*string)(&it.Lane), &it.Queue, &it.LastError,
		&it.Path, &it.spelled, (*string)(&it.Unit))
	c.Ints((*int64)(&it.Verbs), &it.Seq, &it.Last, &it.Priority, &it.ExpiresAt, &it.NotBefore, &it.MaxAttempts, &it.Ceiling,
		&it.Silence, &it.Budget, &it.SpentBefore, &it.AckedAt, &it.AccountSeq, &it.AppendedAt, &it.ExpirySeq, &it.Releases, &it.Step)
	c.Bools(&it.Behind, &it.ByOperator)
	it.Run.Code(c)
	it.placed.code(c)
}

// Ref returns the reference that the item's next record must carry.
func (it *Item) Ref() record.Ref { return record.Ref{After: it.Last, ID: it.ID} }

// Used returns the time that all its runs have used by now.
func (it *Item) Used(now int64) int64 { return it.Run.Used(now) }

// Spent returns what all its runs have reported spending.
func (it *Item) Spent() int64 { return it.SpentBefore + it.Run.Spent }

// Provenance works out what is proven about its worker.
func (it *Item) Provenance() guard.Provenance {
	return guard.Proof{
		Claimed:       it.Run.Attempt > 0,
		Abandoned:     it.Run.Lapsed,
		OperatorAcked: it.ByOperator,
		WorkerSigned:  it.Run.Signed,
	}.Provenance()
}

// exhausted names the limit that leaves no room for another run, or returns "".
func (it *Item) exhausted() string {
	switch {
	case it.Run.Attempt >= it.MaxAttempts:
		return "attempts"
	case it.Run.Lease.Used >= it.Ceiling:
		return "ceiling"
	case it.Budget > 0 && it.Spent() >= it.Budget:
		return "budget"
	}
	return ""
}

// Find returns the seq of the directive with an ID, or 0.
func Find(t table.Tables, id directive.ID) int64 {
	return max(0, table.LoadInt(t, ids.Key().Bytes(id[:])))
}

// Load returns the directive at seq as it stands at now.
func Load(t table.Tables, seq, now int64) Item {
	return stored(t, seq).standing(t, now)
}

// All yields every directive as it stands at now, in the order of the chain. It reuses the item.
func All(t table.Tables, now int64) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		var it Item
		for _, data := range t.Scan(items.Key(), nil) {
			it = Item{}
			table.Decode(data, &it)
			if it = it.standing(t, now); !yield(&it) {
				return
			}
		}
	}
}

func (it Item) standing(t table.Tables, now int64) Item {
	if it = it.at(t, now); it.Status == record.StatusStaged && it.everExpired(t) {
		it.Status = record.StatusExpired
	}
	return it
}

// stored returns an item as its records left it.
func stored(t table.Tables, seq int64) *Item {
	it := new(Item)
	it.load(t, seq)
	return it
}

func (it *Item) load(t table.Tables, seq int64) {
	if replay, ok := t.(*Replay); !ok || !replay.recall(seq, it) {
		table.Load(t, items.Key().Int(seq), it)
	}
}

// spareItems spares each record the allocation of an item, which is large. A rule keeps no reference to its own.
var spareItems = sync.Pool{New: func() any { return new(Item) }}

func borrowItem() *Item {
	it, _ := spareItems.Get().(*Item)
	*it = Item{}
	return it
}

// at returns the item with its lease and its TTL judged by the time now.
func (it Item) at(t table.Tables, now int64) Item {
	if it.Status == record.StatusClaimed && !it.Run.Lease.Live(now) {
		it.lapse(t, now)
	}
	if it.Status == record.StatusStaged && now >= it.ExpiresAt {
		it.Status = record.StatusExpired
	}
	return it
}

func (it *Item) lapse(t table.Tables, now int64) {
	cause, reason := record.Silence, "the lease lapsed"
	if it.Used(now) >= it.Ceiling {
		cause, reason = record.Ceiling, "the ceiling was reached"
	}
	if from := it.Run.Lease.From; now < from {
		reason = "the clock stepped back by " + text.Duration(from-now) + " or more, which ends a lease"
	}
	it.closeRun(record.Step{At: now}, cause, reason)
	it.Run.ClosedAt, it.Run.Lapsed = it.Run.Lease.Until, true
	it.requeue(t, false)
}

func (it *Item) closeRun(step record.Step, cause record.Cause, reason string) {
	run := &it.Run
	run.Lease.Used = run.Used(step.At)
	run.Cause, run.Reason, run.ClosedAt, run.EndSeq = cause, reason, step.At, step.Seq
}

// requeue sets the status after a run that ended without a delivery: staged if another run may follow.
func (it *Item) requeue(t table.Tables, toOperator bool) {
	it.LastError = it.Run.Reason
	switch {
	case keys.Revoked(t, it.Signer):
		it.Status = record.StatusCancelled
	case toOperator || it.exhausted() != "":
		it.Status = record.StatusReturned
	default:
		it.Status = record.StatusStaged
	}
}

// An ItemRule applies a record to the directive that it is about.
type ItemRule[B any] = func(table.Tables, record.Step, B, *Item) error

// OnItem makes a kind's apply from an [ItemRule]. It checks the record's reference, lets rule change
// the item, and then updates its queue, its lane and the views.
func OnItem[B record.Referrer](rule ItemRule[B]) kind.Apply[B] {
	return func(t table.Tables, step record.Step, body B) error {
		it := borrowItem()
		defer spareItems.Put(it)
		if err := it.loadReferred(t, body.Subject()); err != nil {
			return err
		}
		before, wasOpen, claim := it.at(t, step.At).Status, it.Status == record.StatusClaimed, it.Run.ClaimSeq
		if before == record.StatusExpired && it.Queue != "" {
			save(t, it, step.At) // so that the inbox knows of its item, whether or not a reader has looked since
		}
		it.Last = step.Seq
		if err := rule(t, step, body, it); err != nil {
			return err
		}
		if wasOpen && it.Status != record.StatusClaimed {
			lineindex.Forget(t, claim)
		}
		save(t, it, step.At)
		addToHistory(t, it.Seq, step.Seq)
		it.listWords(t, step.Seq, body)
		afterChange(t, it, before, step.At)
		return nil
	}
}

// OnItemUnlisted is [OnItem] for a record that changes no status, and of which a run may have thousands.
// It is not in the directive's history, and no record links to it.
func OnItemUnlisted[B record.Referrer](rule ItemRule[B]) kind.Apply[B] {
	return func(t table.Tables, step record.Step, body B) error {
		it := borrowItem()
		defer spareItems.Put(it)
		err := it.loadReferred(t, body.Subject())
		if err == nil {
			err = rule(t, step, body, it)
		}
		if err == nil {
			save(t, it, step.At)
		}
		return err
	}
}

func (it *Item) loadReferred(t table.Tables, ref record.Ref) error {
	seq := Find(t, ref.ID)
	if seq == 0 {
		return fault.Errorf(fault.NotFound, "there is no directive %s", ref.ID)
	}
	if it.load(t, seq); ref.After != it.Last {
		return fault.Errorf(fault.Conflict, "the record follows seq %d, but the last one of directive %s is seq %d",
			ref.After, it.ID, it.Last)
	}
	return nil
}

// Held refuses unless the item has a run whose lease is live.
func (it *Item) Held(t table.Tables, now int64) error {
	if status := it.at(t, now).Status; status != record.StatusClaimed {
		return it.notActionable(status)
	}
	return nil
}

// recordedStatus returns the item's status at the step's time. It refuses an item whose lease has lapsed
// with no lapse record, since that record must come first.
func (it *Item) recordedStatus(t table.Tables, step record.Step) (record.Status, error) {
	status := it.at(t, step.At).Status
	if it.Status == record.StatusClaimed && status != record.StatusClaimed {
		return status, fault.Errorf(fault.NotActionable, "the lease on directive %s lapsed, and no record says so", it.ID)
	}
	if step.New && status == record.StatusStaged && it.everExpired(t) {
		status = record.StatusExpired
	}
	return status, nil
}

func (it *Item) notActionable(status record.Status) error {
	return fault.Errorf(fault.NotActionable, "directive %s is %s", it.ID, status)
}
