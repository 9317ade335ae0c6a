// Package inbox is the view of what needs a person. The rule of each feature calls [Open] when such a
// thing begins and [Close] when its cause has gone, and the operator's record clears it sooner. The
// queries are in query.go.
//
// All of it is views, so it follows from records that were written before there was an inbox, and no
// other rule depends on it.
package inbox

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(CheckDone, applyDone) }

// A scope is a tenant, or [AllTenants]. An open item is listed in both of its scopes.
const (
	items    table.Name = "ii" // ID → Item, open or not
	cleared  table.Name = "id" // ID → the seq of the record that cleared it
	listed   table.Name = "il" // scope, concern, ↓group, ↓ID
	byRecord table.Name = "ir" // scope, concern, the seq of the record that opened it, ID
	byClock  table.Name = "it" // scope, concern, the deadline that opened it, ID
	counts   table.Name = "ic" // scope → tally
	about    table.Name = "ia" // directive's seq, concern, ↓ID, open or not
	flagged  table.Name = "if" // directive's seq → tally
)

// AllTenants is the scope of the whole store.
const AllTenants = ""

// An Item is one thing that needs a person, or did.
type Item struct {
	// ID is the seq of a record that belongs to this item and to no other. So it is the same on every
	// copy of the chain, even for an item that a deadline opened, and is never used again.
	ID      int64
	Concern record.Concern
	Tenant  string
	At      int64 // when it began
	Seq     int64 // the record that opened it, or 0 if a deadline did

	Directive, Attempt int64 // the seq of the directive that it is about, and the run, or 0
	Escalation         int64 // likewise

	Open bool
}

// Code implements [table.Value].
func (it *Item) Code(c *table.Codec) {
	table.Texts(c, (*string)(&it.Concern), &it.Tenant)
	c.Ints(&it.ID, &it.At, &it.Seq, &it.Directive, &it.Attempt, &it.Escalation)
	c.Bools(&it.Open)
}

type tally record.InboxCounts

func (n *tally) Code(c *table.Codec) {
	for _, concern := range record.Concerns() {
		c.Ints((*record.InboxCounts)(n).Of(concern))
	}
}

// Find returns an item, which has no ID if there never was one.
func Find(t table.Tables, id int64) (it Item) {
	table.Load(t, items.Key().Int(id), &it)
	return it
}

// ClearedBy returns the seq of the record that cleared an item, or 0.
func ClearedBy(t table.Tables, id int64) int64 { return table.LoadInt(t, cleared.Key().Int(id)) }

// OpenAt is [Open] for an item that a record opens, and whose ID is that record's seq.
func OpenAt(t table.Tables, step record.Step, it Item) {
	it.ID, it.Seq, it.At = step.Seq, step.Seq, step.At
	Open(t, it)
}

// Open puts an item in the inbox. A replay notices a deadline only at its end, so the record that
// cleared the item may have come first.
func Open(t table.Tables, it Item) {
	if !t.HasViews() {
		return
	}
	if it.Open = ClearedBy(t, it.ID) == 0; it.Open {
		it.list(t)
	}
	if it.Directive != 0 {
		t.Put(about.Key().Int(it.Directive).Text(string(it.Concern)).Desc(it.ID), nil)
	}
	table.Save(t, items.Key().Int(it.ID), &it)
}

// Close takes an item out of the inbox, if it is there.
func Close(t table.Tables, id int64) {
	if !t.HasViews() {
		return
	}
	if it := Find(t, id); it.Open {
		it.Open = false
		it.list(t)
		table.Save(t, items.Key().Int(id), &it)
	}
}

// list enters an open item in the lists and the counts, or takes out one that is open no more.
func (it *Item) list(t table.Tables) {
	group := it.ID
	if it.Directive != 0 {
		group = it.Directive
		it.count(t, flagged.Key().Int(it.Directive))
	}
	arrivals, arrived := byRecord, it.Seq
	if it.Seq == 0 {
		arrivals, arrived = byClock, it.At
	}
	for _, scope := range []string{AllTenants, it.Tenant} {
		table.Mark(t, listed.Key().Text(scope).Text(string(it.Concern)).Desc(group).Desc(it.ID), it.Open)
		table.Mark(t, arrivals.Key().Text(scope).Text(string(it.Concern)).Int(arrived).Int(it.ID), it.Open)
		it.count(t, counts.Key().Text(scope))
	}
}

func (it *Item) count(t table.Tables, key table.Key) {
	sum := loadCounts(t, key)
	if it.Open {
		*sum.Of(it.Concern)++
	} else {
		*sum.Of(it.Concern)--
	}
	if sum.Total() == 0 {
		t.Delete(key)
	} else {
		table.Save(t, key, (*tally)(&sum))
	}
}

func loadCounts(t table.Tables, key table.Key) record.InboxCounts {
	var sum tally
	table.Load(t, key, &sum)
	return record.InboxCounts(sum)
}

// CheckDone is the stateless rule of the record that clears items.
func CheckDone(d *record.Done) error {
	if len(d.Items) == 0 || len(d.Items) > record.MaxDone {
		return fault.Errorf(fault.OutOfRange, "1 to %d items are cleared at a time", record.MaxDone)
	}
	var last int64
	for _, id := range d.Items {
		if id <= last {
			return fault.Errorf(fault.OutOfRange, "the items' IDs must be above 0, and ascend")
		}
		last = id
	}
	return fault.CheckText("the note", d.Note, record.MaxReason)
}

// applyDone clears items for good. Only a writer has the views that say whether they are open.
func applyDone(t table.Tables, step record.Step, d *record.Done) error {
	for _, id := range d.Items {
		if id >= step.Seq || step.New && !Find(t, id).Open {
			return fault.Errorf(fault.NotFound, "the inbox has no item %d", id)
		}
		if t.HasViews() {
			Close(t, id)
			table.SaveInt(t, cleared.Key().Int(id), step.Seq)
		}
	}
	return nil
}
