package outbox

import (
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(lineage.CheckRecent[record.CarriedDirectives], lineage.AtStart(applyCarried))
}

// Carry returns the record that keeps the latest directives from being ordered again in the next log.
func Carry(t table.Tables) []record.Body {
	if recent := lineage.Recent(t, ids); len(recent.IDs) > 0 {
		return []record.Body{(*record.CarriedDirectives)(&recent)}
	}
	return nil
}

func applyCarried(t table.Tables, _ record.Step, c *record.CarriedDirectives) {
	lineage.NoteRecent(t, ids, record.Recent(*c))
}

// Earlier reports whether the directive with an ID is known to be in an earlier log.
func Earlier(t table.Tables, id directive.ID) bool {
	return table.LoadInt(t, ids.Key().Bytes(id[:])) < 0
}

// checkNew refuses an ID that this log has, or knows an earlier one to have.
func checkNew(t table.Tables, id directive.ID) error {
	switch seq := table.LoadInt(t, ids.Key().Bytes(id[:])); {
	case seq > 0:
		return fault.Errorf(fault.Conflict, "directive %s is on the chain already", id)
	case seq < 0:
		return fault.Errorf(fault.Conflict, "directive %s is in an earlier log, which has been closed", id).
			WithHint("It is not ordered again. New work needs a new in_response_to.")
	}
	return nil
}
