package access

import (
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(lineage.CheckRecent[record.CarriedRequests], lineage.AtStart(applyCarried)) }

// Carry returns the records that give the next log every token, and the latest requests.
func Carry(t table.Tables) (carried []record.Body) {
	for _, k := range All(t) {
		if carried = append(carried, &k.Token); k.Revoked {
			carried = append(carried, &record.TokenRevoke{SHA256: k.SHA256})
		}
	}
	if recent := lineage.Recent(t, requests); len(recent.IDs) > 0 {
		carried = append(carried, (*record.CarriedRequests)(&recent))
	}
	return carried
}

// Earlier reports whether the request was made to an earlier log, which has its records.
func (s Span) Earlier() bool { return s.First < 0 }

func applyCarried(t table.Tables, step record.Step, c *record.CarriedRequests) {
	if !t.HasViews() {
		return
	}
	for i, id := range c.IDs {
		table.Save(t, requests.Key().Bytes(id[:]), &Span{First: int64(i - len(c.IDs)), End: step.Seq})
	}
}
