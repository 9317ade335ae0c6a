package spend

import (
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(func(c *record.CarriedSpend) error { return lineage.CheckTotals(int64(c.Cost)) }, lineage.AtStart(applyCarriedSpend))
	kind.Define(func(c *record.CarriedOvershoot) error { return fault.CheckName("tenant", c.Tenant) }, lineage.AtStart(applyCarriedOvershoot))
}

// Carry returns the records that give the next log the arming keys, the totals of each day from the one
// given, an overshoot and a writer claim that holds at now. An arm was signed for this log, and ends with it.
func Carry(t table.Tables, from, now int64) (carried []record.Body) {
	for _, k := range ArmKeys(t) {
		carried = append(carried, &k)
	}
	for key, total := range t.Scan(days.Key(), days.Key().Int(from)) {
		carried = append(carried, &record.CarriedSpend{Cost: guard.Micros(table.DecodeInt(total)), Day: key.IntAt(0)})
	}
	s := Load(t)
	if s.Overshoot != 0 {
		carried = append(carried, &record.CarriedOvershoot{Tenant: inbox.Find(t, s.Overshoot).Tenant})
	}
	if s.Writer.Live(now) {
		carried = append(carried, &record.WriterClaim{Holder: s.Writer.Holder})
	}
	return carried
}

// Blockers returns a reserve that is open although its escalation was cancelled. Any other has its escalation in council.
func Blockers(t table.Tables) []lineage.Blocker {
	if open := Load(t).Open; open.Seq == 0 || escalation.Load(t, open.Escalation).Status != record.EscalationCancelled {
		return nil
	}
	return []lineage.Blocker{{What: "a call to the council that is not settled", Remedy: "Wait for the council, or start `irin dispatch` if it has died."}}
}

func applyCarriedSpend(t table.Tables, _ record.Step, c *record.CarriedSpend) {
	table.SaveInt(t, days.Key().Int(c.Day), int64(c.Cost))
}

func applyCarriedOvershoot(t table.Tables, step record.Step, c *record.CarriedOvershoot) {
	s := Load(t)
	inbox.Close(t, s.Overshoot)
	s.Overshoot = step.Seq
	inbox.OpenAt(t, step, inbox.Item{Concern: record.ConcernOvershoot, Tenant: c.Tenant})
	table.Save(t, producer.Key(), &s)
}
