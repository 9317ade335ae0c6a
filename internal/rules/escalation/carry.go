package escalation

import (
	"fmt"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Carry returns the records that give the next log the sentinels, what each has firing, and the latest alarms
// that were pushed.
func Carry(t table.Tables) (carried []record.Body) {
	for _, s := range Sentinels(t) {
		if carried = append(carried, &s.Sentinel); len(s.Firing) > 0 {
			carried = append(carried, &record.Firing{Alarms: s.Firing, Sentinel: s.Name})
		}
	}
	return append(carried, carryPushed(t)...)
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
