package escalation

import (
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A monitor sends an alert again for as long as it fires. So the next log is told of the latest alarms that were
// pushed, or it would pay for each of them a second time.

func init() { kind.Define(checkCarried, lineage.AtStart(applyCarried)) }

// Both are views, and know an alarm by the ID that its directive would have.
const (
	pushed  table.Name = "pa" // ↓seq → ID; those of earlier logs are numbered below 0
	earlier table.Name = "pc" // ID, of each that an earlier log has
)

// maxCarried fit in one record.
const maxCarried = 25_000

// Known reports whether a tenant's alarm has been escalated, in this log or lately in an earlier one.
func Known(t table.Tables, tenant, id string) bool {
	answer := directive.NewID(tenant, id)
	_, carried := t.Get(earlier.Key().Bytes(answer[:]))
	return carried || Find(t, tenant, id) != 0
}

func notePushed(t table.Tables, step record.Step, r *record.Escalation, answer directive.ID) {
	if _, byToken := record.TokenIn(step.By); byToken && r.Sentinel == "" && t.HasViews() {
		t.Put(pushed.Key().Desc(step.Seq), answer[:])
	}
}

func carryPushed(t table.Tables) []record.Body {
	var latest []directive.ID
	for _, id := range t.Scan(pushed.Key(), nil) {
		if latest = append(latest, directive.ID(id)); len(latest) == maxCarried {
			break
		}
	}
	if len(latest) == 0 {
		return nil
	}
	return []record.Body{&record.CarriedAlarms{Alarms: latest}}
}

func checkCarried(c *record.CarriedAlarms) error {
	if len(c.Alarms) > maxCarried {
		return fault.Errorf(fault.OutOfRange, "up to %d alarms are carried", maxCarried)
	}
	return nil
}

func applyCarried(t table.Tables, _ record.Step, c *record.CarriedAlarms) {
	if !t.HasViews() {
		return
	}
	for i, id := range c.Alarms {
		t.Put(pushed.Key().Desc(int64(-1-i)), slices.Clone(id[:]))
		t.Put(earlier.Key().Bytes(id[:]), nil)
	}
}
