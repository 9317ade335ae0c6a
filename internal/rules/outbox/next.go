package outbox

import (
	"cmp"
	"math"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

// A candidate is a directive that is ready to be claimed.
type candidate struct{ priority, seq int64 }

// inClaimOrder returns the seqs of up to limit candidates: the highest priority first, then the oldest.
func inClaimOrder(candidates []candidate, limit int) []int64 {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.seq, b.seq))
	})
	candidates = slices.Compact(candidates) // one folder of a filter may be inside another
	seqs := make([]int64, min(limit, len(candidates)))
	for i := range seqs {
		seqs[i] = candidates[i].seq
	}
	return seqs
}

// NextForFree returns up to limit directives that a free hand can claim now, in the order of claiming.
func NextForFree(t table.Tables, s Search, limit int, now int64) []int64 {
	var candidates []candidate
	for _, lane := range directive.Lanes() {
		candidates = append(candidates, s.ready(t, lane, false, limit, now, now)...)
	}
	return inClaimOrder(candidates, limit)
}

// NextForPool returns the directive that a pool hand should claim now in one of the lanes, if any.
func NextForPool(t table.Tables, s Search, lanes []directive.Lane, now int64) []int64 {
	var candidates []candidate
	for _, lane := range lanes {
		taken := Slots(t, lane, now)
		for head := range slotHeads(t, taken, now) {
			if head.Tenant == s.Tenant && s.admits(&head) && head.Status == record.StatusStaged && now >= head.NotBefore {
				candidates = append(candidates, candidate{priority: head.Priority, seq: head.Seq})
			}
		}
		if len(taken) < settings.Slots(t, lane) {
			candidates = slices.Concat(candidates, s.ready(t, lane, false, 1, now, now), s.ready(t, lane, true, 1, now, now))
		}
	}
	return inClaimOrder(candidates, 1)
}

// HasUpcoming reports whether a lane has work that a pool hand could claim before long: it waits only
// for a free slot, for a delay that ends by soon, or for the run of an earlier step in its queue.
func HasUpcoming(t table.Tables, s Search, lane directive.Lane, now, soon int64) bool {
	if settings.Slots(t, lane) == 0 {
		return false
	}
	for _, queued := range []bool{false, true} {
		if len(s.ready(t, lane, queued, 1, now, soon)) > 0 {
			return true
		}
	}
	for head := range slotHeads(t, Slots(t, lane, now), now) {
		if head.Tenant == s.Tenant && head.Status == record.StatusClaimed && hasLaterStep(t, &head, s, now) {
			return true
		}
	}
	return false
}

// hasLaterStep reports whether a later step of a running queue is staged, and admitted. Such a step is in
// both the queue and the topic's list, so it reads the two alternately and stops with the shorter.
func hasLaterStep(t table.Tables, head *Item, s Search, now int64) bool {
	const stride = 64
	wanted := func(seq int64) bool {
		it := Load(t, seq, now)
		return it.Status == record.StatusStaged && it.Queue == head.Queue && s.admits(&it)
	}
	q := LoadQueue(t, head.Tenant, head.Queue)
	staged := Filter{Tenant: head.Tenant, Topic: s.Topic, Statuses: []record.Status{record.StatusStaged}}
	for n, before := q.Done+1, int64(math.MaxInt64); ; {
		for end := min(n+stride, q.Steps); n < end; n++ {
			if wanted(q.Step(t, head.Tenant, n)) {
				return true
			}
		}
		if n == q.Steps {
			return false
		}
		seqs := List(t, staged, before, stride, now)
		if found := slices.ContainsFunc(seqs, wanted); found || len(seqs) < stride {
			return found
		}
		before = seqs[stride-1]
	}
}
