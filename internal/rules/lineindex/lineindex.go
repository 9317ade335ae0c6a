// Package lineindex remembers where each line of the chain is, and its hash.
package lineindex

import (
	"iter"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const (
	positions table.Name = "lp" // seq → Position
	notable   table.Name = "ln" // seq, of each record that is not routine; a view
)

// A Position is where a line is, and what must be found there.
type Position struct {
	Offset int64
	Length int64 // without the LF
	Hash   chain.Hash
}

// Code implements [table.Value].
func (p *Position) Code(c *table.Codec) {
	c.Ints(&p.Offset, &p.Length)
	c.Fixed(p.Hash[:])
}

// Note stores a line's position. It is not part of applying a record, because a writer knows a line's
// hash only once it knows whether that line carries the seal. Without views it stores only claims, which
// are the only lines that a rule looks up.
func Note(t table.Tables, e *chain.Entry) {
	if t.HasViews() || e.Kind == (record.Claim{}).Kind() {
		table.Save(t, positions.Key().Int(e.Seq), &Position{Offset: e.Offset, Length: int64(len(e.Line)), Hash: e.Hash})
	}
	if t.HasViews() && !routine(e.Kind) {
		table.Mark(t, notable.Key().Int(e.Seq), true)
	}
}

// routine reports whether a kind is one of those that make up most of a chain, and tell only of the course of a job.
func routine(kind string) bool {
	switch kind {
	case record.Directive{}.Kind(), record.Claim{}.Kind(), record.Ack{}.Kind(), record.Request{}.Kind(), record.Heartbeat{}.Kind(),
		record.Granted{}.Kind(), record.CallReserve{}.Kind(), record.CallSettle{}.Kind(), record.Say{}.Kind(), record.Output{}.Kind(),
		record.Nack{}.Kind(), record.Stop{}.Kind(), record.Lapse{}.Kind():
		return true
	}
	return false
}

// Notable yields in order the seqs of the records that are not routine.
func Notable(t table.Tables) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for key := range t.Scan(notable.Key(), nil) {
			if !yield(key.IntAt(0)) {
				return
			}
		}
	}
}

// Forget drops the claim of a run that has ended, unless the views want it.
func Forget(t table.Tables, seq int64) {
	if !t.HasViews() {
		t.Delete(positions.Key().Int(seq))
	}
}

// Find returns the position of a line, which is zero if there is none such.
func Find(t table.Tables, seq int64) (p Position) {
	table.Load(t, positions.Key().Int(seq), &p)
	return p
}
