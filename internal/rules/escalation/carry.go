package escalation

import (
	"fmt"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(lineage.CheckRecent[record.CarriedEscalations], lineage.AtStart(applyCarried))
}

// Carry returns the records that give the next log the sentinels, what each has firing, and the latest IDs.
func Carry(t table.Tables) (carried []record.Body) {
	for _, s := range Sentinels(t) {
		if carried = append(carried, &s.Sentinel); len(s.Firing) > 0 {
			carried = append(carried, &record.Firing{Alarms: s.Firing, Sentinel: s.Name})
		}
	}
	if recent := lineage.Recent(t, byDirective); len(recent.IDs) > 0 {
		carried = append(carried, (*record.CarriedEscalations)(&recent))
	}
	return carried
}

func applyCarried(t table.Tables, _ record.Step, c *record.CarriedEscalations) {
	lineage.NoteRecent(t, byDirective, record.Recent(*c))
}

// Used reports whether a tenant has an escalation with an ID, or an earlier log is known to have had or
// answered one.
func Used(t table.Tables, tenant, id string) bool {
	answer := directive.NewID(tenant, id)
	return table.LoadInt(t, byDirective.Key().Bytes(answer[:])) != 0 || outbox.Earlier(t, answer)
}

// Blockers returns the escalations that have no answer.
func Blockers(t table.Tables) (found []lineage.Blocker) {
	counts, tenants := map[string]int{}, map[string]string{}
	for _, data := range t.Scan(escalations.Key(), nil) {
		var e Escalation
		table.Decode(data, &e)
		counts[e.Status], tenants[e.Status] = counts[e.Status]+1, e.Tenant
	}
	for _, sort := range []struct{ status, what, remedy string }{
		{record.StatusPending, "pending", "let `irin dispatch` answer each, or run `irin escalation cancel ID`"},
		{record.StatusWaiting, "waiting", "run `irin escalation retry ID` or `cancel` for each"},
		{record.StatusInCouncil, "in council, with an open reserve", "wait for the council, or start `irin dispatch` if it has died"},
	} {
		if n := counts[sort.status]; n > 0 {
			found = append(found, lineage.Blocker{
				What:   text.Count(n, "escalation") + " " + sort.what,
				Remedy: fmt.Sprintf("See `irin escalation list --status %s --tenant %s`, and %s.", sort.status, tenants[sort.status], sort.remedy),
			})
		}
	}
	return found
}
