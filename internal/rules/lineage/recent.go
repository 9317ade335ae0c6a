package lineage

import (
	"cmp"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// maxRecent is how many IDs of one sort the next log knows to have been used. They fit in one record.
const maxRecent = 25_000

// Recent returns the latest IDs in a table that maps each to a value which begins with a seq.
func Recent(t table.Tables, name table.Name) (r record.Recent) {
	type use struct {
		id  directive.ID
		seq int64
	}
	var latest []use
	trim := func() {
		slices.SortFunc(latest, func(a, b use) int { return cmp.Compare(a.seq, b.seq) })
		latest = slices.Delete(latest, 0, max(0, len(latest)-maxRecent))
	}
	for key, data := range t.Scan(name.Key(), nil) {
		if latest = append(latest, use{directive.ID(key[len(name):]), table.DecodeInt(data)}); len(latest) == 4*maxRecent {
			trim()
		}
	}
	trim()
	for _, u := range latest {
		r.IDs = append(r.IDs, u.id)
	}
	return r
}

// NoteRecent puts carried IDs in such a table. Their seqs are below 0, which marks them and keeps their order.
func NoteRecent(t table.Tables, name table.Name, r record.Recent) {
	for i, id := range r.IDs {
		table.SaveInt(t, name.Key().Bytes(id[:]), int64(i-len(r.IDs)))
	}
}

// CheckRecent is the stateless rule of a record that carries IDs.
func CheckRecent[R ~struct {
	IDs []directive.ID `json:"ids"`
}](r *R) error {
	if n := len(record.Recent(*r).IDs); n == 0 || n > maxRecent {
		return fault.Errorf(fault.OutOfRange, "1 to %d IDs are carried", maxRecent)
	}
	return nil
}
