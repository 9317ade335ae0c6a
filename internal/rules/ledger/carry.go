package ledger

import (
	"cmp"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkCarried, lineage.AtStart(func(t table.Tables, _ record.Step, c *record.CarriedHour) { Book(t, c.AtMS, c.Spending) }))
}

// Carry returns the records that give the next log the hours of each day from the one given.
func Carry(t table.Tables, from int64) (carried []record.Body) {
	for key, data := range t.Scan(amounts.Key().Text(""), nil) {
		c := &record.CarriedHour{AtMS: key.IntAt(0) * Hour}
		if guard.Day(c.AtMS) < from {
			break
		}
		table.Decode(data, (*entry)(&c.Spending))
		// An hour that comes to nothing in the end would not be booked again.
		if c.Spending.Usage != (record.Usage{}) || c.Spending.Said != 0 {
			carried = append(carried, c)
		}
	}
	return carried
}

func checkCarried(c *record.CarriedHour) error {
	s := &c.Spending
	return cmp.Or(
		fault.CheckName("tenant", s.Tenant),
		fault.CheckOneOf("source", s.Source, []record.Spender{record.ByHands, record.ByCouncil, record.BySaying}),
		lineage.CheckTotals(c.AtMS, s.Calls, s.InputTokens, s.OutputTokens, int64(s.Cost), s.Unpriced, s.AtReserve, s.Overshoot, s.Said),
		checkWord(s.Model+s.Unit),
	)
}

// checkWord refuses what could not be part of a key.
func checkWord(word string) error {
	for _, c := range []byte(word) {
		if c <= ' ' || c > '~' || len(word) > record.MaxName {
			return fault.Errorf(fault.OutOfRange, "%+.80q is no model or unit", word)
		}
	}
	return nil
}
