package inbox

import (
	"cmp"
	"math"
	"slices"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A Filter says which open items a query is about.
type Filter struct {
	Tenant    string           // or [AllTenants]
	Concerns  []record.Concern // in the order of [record.Concerns]
	Directive int64            // its seq, or 0 for any
}

// Covers reports whether an item, open or not, is one of the filter's.
func (f Filter) Covers(it Item) bool {
	ofTenant := f.Tenant == AllTenants || f.Tenant == it.Tenant || it.Concern == record.ConcernOvershoot
	return ofTenant && slices.Contains(f.Concerns, it.Concern) && (f.Directive == 0 || f.Directive == it.Directive)
}

// prefix returns where a table lists a concern's items. An overshoot stops the producer for every
// tenant, so each of them sees it.
func (f Filter) prefix(name table.Name, concern record.Concern) table.Key {
	scope := f.Tenant
	if concern == record.ConcernOvershoot {
		scope = AllTenants
	}
	return slices.Clip(name.Key().Text(scope).Text(string(concern)))
}

// group returns the part of a concern's list that the filter covers.
func (f Filter) group(concern record.Concern) table.Key {
	if f.Directive != 0 {
		return f.prefix(listed, concern).Desc(f.Directive)
	}
	return f.prefix(listed, concern)
}

// Count returns how many items are open.
func Count(t table.Tables, f Filter) (wanted record.InboxCounts) {
	all := CountAbout(t, f.Directive)
	if f.Directive == 0 {
		all = loadCounts(t, counts.Key().Text(f.Tenant))
		all.Overshoot = loadCounts(t, counts.Key().Text(AllTenants)).Overshoot
	}
	for _, concern := range f.Concerns {
		*wanted.Of(concern) = *all.Of(concern)
	}
	return wanted
}

// CountAbout returns how many items are open about the directive at seq.
func CountAbout(t table.Tables, seq int64) record.InboxCounts {
	return loadCounts(t, flagged.Key().Int(seq))
}

// List returns up to limit IDs, from after an item on if that has an ID. They are in the order of the
// concerns, and within each the newest come first, with those of one directive together.
func List(t table.Tables, f Filter, after Item, limit int) (ids []int64) {
	order := record.Concerns()
	for _, concern := range f.Concerns {
		if len(ids) == limit || slices.Index(order, concern) < slices.Index(order, after.Concern) {
			continue
		}
		from := f.group(concern)
		if concern == after.Concern {
			from = f.prefix(listed, concern).Desc(cmp.Or(after.Directive, after.ID)).Desc(after.ID - 1)
		}
		for _, key := range table.First(t, f.group(concern), from, limit-len(ids)) {
			ids = append(ids, key.DescAt(0))
		}
	}
	return ids
}

// Brief is [List] with a limit for each concern, and within it for each directive. It does not read the rest
// of a directive's items, however many there are.
func Brief(t table.Tables, f Filter, perConcern, perDirective int) (ids []int64) {
	for _, concern := range f.Concerns {
		for from, room := f.group(concern), perConcern; room > 0; {
			keys := table.First(t, f.group(concern), from, min(room, perDirective))
			if len(keys) == 0 {
				break
			}
			group := keys[0].DescAt(1)
			for _, key := range keys {
				if key.DescAt(1) == group {
					ids, room = append(ids, key.DescAt(0)), room-1
				}
			}
			from = f.prefix(listed, concern).Desc(group - 1)
		}
	}
	return ids
}

// About returns the newest IDs of each concern for the directive at seq, whether or not they are open.
func About(t table.Tables, seq int64, perConcern int) (ids []int64) {
	if len(table.First(t, about.Key().Int(seq), nil, 1)) == 0 {
		return nil
	}
	for _, concern := range record.Concerns() {
		for _, key := range table.First(t, about.Key().Int(seq).Text(string(concern)), nil, perConcern) {
			ids = append(ids, key.DescAt(0))
		}
	}
	return ids
}

// A Mark is how far a reader has come in the two orders in which items arrive.
type Mark struct{ Record, Clock Place }

// A Place is just after the item with an ID, among those that arrived at one seq or one time.
type Place struct{ At, ID int64 }

// End returns the mark after all that has arrived, on a chain with so many records.
func End(records, now int64) Mark {
	return Mark{Record: Place{records - 1, math.MaxInt64}, Clock: Place{now, math.MaxInt64}}
}

// News returns up to limit open items that arrived after one mark and by another, and the mark after them.
// The filter's directive is not heeded.
func News(t table.Tables, f Filter, from, end Mark, limit int) (ids []int64, reached Mark) {
	ids, reached.Record = arrivals(t, f, byRecord, from.Record, end.Record, limit)
	if reached.Clock = from.Clock; len(ids) == limit {
		return ids, reached
	}
	var timed []int64
	timed, reached.Clock = arrivals(t, f, byClock, from.Clock, end.Clock, limit-len(ids))
	return append(ids, timed...), reached
}

func arrivals(t table.Tables, f Filter, name table.Name, from, end Place, limit int) (ids []int64, reached Place) {
	var found []Place
	for _, concern := range f.Concerns {
		prefix := f.prefix(name, concern)
		for _, key := range table.First(t, prefix, append(prefix.Int(from.At).Int(from.ID), 0), limit) {
			if key.IntAt(1) <= end.At {
				found = append(found, Place{At: key.IntAt(1), ID: key.IntAt(0)})
			}
		}
	}
	slices.SortFunc(found, func(a, b Place) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID)) })
	if len(found) >= limit {
		found, end = found[:limit], found[limit-1]
	}
	for _, place := range found {
		ids = append(ids, place.ID)
	}
	return ids, end
}
