package meter

import (
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkCarried, lineage.AtStart(applyCarried)) }

// Carry returns the records that give the next log the prices, and the totals of each day from the one given.
func Carry(t table.Tables, from int64) (carried []record.Body) {
	for _, p := range Prices(t) {
		carried = append(carried, &p)
	}
	for key := range t.Scan(days.Key(), days.Key().Int(from)) {
		d := LoadDay(t, key.IntAt(0))
		carried = append(carried, &record.CarriedCalls{Cost: d.Cost, Day: key.IntAt(0), Tokens: d.Tokens})
	}
	return carried
}

func checkCarried(c *record.CarriedCalls) error { return lineage.CheckTotals(int64(c.Cost), c.Tokens) }

func applyCarried(t table.Tables, _ record.Step, c *record.CarriedCalls) {
	table.Save(t, days.Key().Int(c.Day), &Day{Tokens: c.Tokens, Cost: c.Cost})
}
