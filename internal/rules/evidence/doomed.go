package evidence

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.After("evidence", afterRuling)
	kind.After("evidence", afterRemember)
}

// doomed is a view that a store empties as it deletes the files. A replay fills it again, so whoever
// follows a killed writer, or copies its chain, finishes the deletion.
const doomed table.Name = "ex" // hash, 1 for a memory

// Doomed is a file that the chain has given up, and that may still be on this machine.
type Doomed struct {
	Hash   chain.Hash
	Memory bool // it is a text that the operator rejected, and not evidence
}

func (d Doomed) key() table.Key {
	key := doomed.Key().Bytes(d.Hash[:])
	if d.Memory {
		return key.Int(1)
	}
	return key.Int(0)
}

func (d Doomed) mark(t table.Tables, present bool) {
	if t.HasViews() {
		table.Mark(t, d.key(), present)
	}
}

// Pending reports whether the file has yet to be deleted.
func (d Doomed) Pending(t table.Tables) bool {
	_, ok := t.Get(d.key())
	return ok
}

// Deleted notes that the file is gone from this machine.
func (d Doomed) Deleted(t table.Tables) { d.mark(t, false) }

// ToDelete returns the files that have yet to be deleted.
func ToDelete(t table.Tables) (all []Doomed) {
	for key := range t.Scan(doomed.Key(), nil) {
		all = append(all, Doomed{Hash: chain.Hash(key[len(doomed):]), Memory: key.IntAt(0) == 1})
	}
	return all
}

// afterRemember keeps a replay from deleting a text that was asked for again after its rejection.
func afterRemember(t table.Tables, _ record.Step, r *record.Remember) error {
	Doomed{Hash: r.SHA256, Memory: true}.mark(t, false)
	return nil
}

func afterRuling(t table.Tables, _ record.Step, ruling *record.Ruling) error {
	r, _ := docs.FindRequest(t, ruling.Request)
	Doomed{Hash: r.SHA256, Memory: true}.mark(t, !ruling.Approved)
	return nil
}
