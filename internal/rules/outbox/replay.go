package outbox

import (
	"iter"

	"github.com/irin/irin/internal/rules/table"
)

// maxUnsettled bounds a [Replay]'s memory, and keeps the items that it goes back to in the processor's cache.
const maxUnsettled = 2048

// A Replay is tables that take many records while nobody asks for a list. It moves an item between the lists once,
// from where it first was to where it ends up, and so never lists most directives as staged or claimed.
//
// Call [Replay.Settle] before the tables under it are read or saved.
type Replay struct {
	table.Tables
	moved map[int64]bool
	moves []move
}

// A move is an item, and the placement by which it is still listed.
type move struct {
	seq  int64
	from placement
}

// Scan implements [table.Tables]. The lists are only read by scans, so a rule that reads one finds it up to date.
func (r *Replay) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	r.Settle()
	return r.Tables.Scan(prefix, from)
}

// Settle brings the lists up to date.
func (r *Replay) Settle() {
	var it Item
	for _, m := range r.moves {
		it = Item{}
		table.Load(r.Tables, items.Key().Int(m.seq), &it)
		it.relist(r.Tables, m.from)
	}
	clear(r.moved)
	r.moves = r.moves[:0]
}

// postpone notes that the item at seq is about to be saved with another placement.
func (r *Replay) postpone(seq int64, from placement) {
	if r.moved[seq] {
		return
	}
	if len(r.moves) == maxUnsettled {
		r.Settle()
	}
	if r.moved == nil {
		r.moved = map[int64]bool{}
	}
	r.moved[seq], r.moves = true, append(r.moves, move{seq, from})
}
