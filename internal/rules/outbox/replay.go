package outbox

import (
	"iter"
	"slices"

	"github.com/irin/irin/internal/rules/table"
)

// maxHeld keeps a [Replay]'s items in the processor's cache.
const maxHeld = 256

// A Replay is tables that take many records in a row. It holds the latest items as they are, and writes each once,
// as it ends up. So most directives are never decoded, and never listed as staged or claimed.
// Without that, a rebuild takes 55% longer.
//
// Call [Replay.Settle] before the tables under it are read or saved.
type Replay struct {
	table.Tables
	held   []held // a ring, once it is full
	oldest int
	places map[int64]int // of each seq in held
}

type held struct {
	Item
	listed placement
}

// NewReplay returns a Replay into t.
func NewReplay(t table.Tables) *Replay { return &Replay{Tables: t, places: map[int64]int{}} }

// Scan implements [table.Tables]. Only [stored] and scans read items and their lists, so no rule finds them stale.
func (r *Replay) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	r.Settle()
	return r.Tables.Scan(prefix, from)
}

// Settle writes the items that are held.
func (r *Replay) Settle() {
	for i := range r.held {
		r.held[i].write(r.Tables, r.held[i].listed)
	}
	clear(r.places)
	r.held, r.oldest = r.held[:0], 0
}

// hold keeps a copy of an item, whose placement was from before this change.
func (r *Replay) hold(it *Item, from placement) {
	i, ok := r.places[it.Seq]
	switch {
	case ok:
		from = r.held[i].listed
	case len(r.held) < maxHeld:
		i, r.held = len(r.held), append(r.held, held{})
	default:
		i, r.oldest = r.oldest, (r.oldest+1)%maxHeld
		r.held[i].write(r.Tables, r.held[i].listed)
		delete(r.places, r.held[i].Seq)
	}
	r.places[it.Seq], r.held[i].Item, r.held[i].listed = i, *it, from
}

// recall copies the item at seq, and reports whether it is held.
func (r *Replay) recall(seq int64, it *Item) bool {
	i, ok := r.places[seq]
	if ok {
		*it = r.held[i].Item
		it.Run.Artifacts = slices.Clone(it.Run.Artifacts)
	}
	return ok
}
