// Package lineindex remembers where each line of the chain is, and its hash.
package lineindex

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const positions table.Name = "lp" // seq → Position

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
