// Package ledger is the view of what was spent, by hour, tenant and model. The rules that count spending
// against a limit [Book] the same amounts here, and [Read] sums them by day. No rule decides by it.
package ledger

import (
	"bytes"
	"iter"
	"slices"
	"time"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Each amount is listed twice, so that one tenant's are read without the others'.
const amounts table.Name = "ga" // tenant or "" for all, ↓day, tenant, source, model or unit, hour → entry

// Hour is the finest that the ledger divides time, in milliseconds.
const Hour = int64(time.Hour / time.Millisecond)

type entry record.Spending

func (e *entry) Code(c *table.Codec) {
	table.Texts(c, &e.Tenant, (*string)(&e.Source), &e.Model, &e.Unit)
	c.Ints(&e.Calls, &e.InputTokens, &e.OutputTokens, (*int64)(&e.Cost), &e.Unpriced, &e.AtReserve, &e.Overshoot, &e.Said)
}

// Book adds a change to the hour of the moment at. Its Day is ignored.
func Book(t table.Tables, at int64, change record.Spending) {
	if !t.HasViews() || change.Usage == (record.Usage{}) && change.Said == 0 {
		return
	}
	for _, list := range []string{change.Tenant, ""} {
		key := amounts.Key().Text(list).Desc(guard.Day(at)).
			Text(change.Tenant).Text(string(change.Source)).Text(change.Model + change.Unit).Int(at / Hour)
		var before record.Spending
		table.Load(t, key, (*entry)(&before))
		sum := change
		sum.Add(before)
		table.Save(t, key, (*entry)(&sum))
	}
}

// Read returns the spending of the hours that begin in a span, the newest day first. An empty tenant means all.
// It looks at up to limit lines, beginning at from if that is not nil, and returns where the rest begin.
func Read(t table.Tables, tenant string, span table.Span, from []byte, limit int) (found []record.Spending, next []byte) {
	list := slices.Clip(amounts.Key().Text(tenant))
	from = slices.MaxFunc([][]byte{from, table.Key{}.Desc(guard.Day(span.Until - 1))}, bytes.Compare)
	for place, sum := range lines(t, list, from, span) {
		if limit--; limit < 0 {
			return found, place
		}
		if sum.Source != "" {
			found = append(found, sum)
		}
	}
	return found, nil
}

// lines yields where each line of a list begins, and the sum of its hours in the span, which is zero if it has none.
func lines(t table.Tables, list table.Key, from []byte, span table.Span) iter.Seq2[[]byte, record.Spending] {
	return func(yield func([]byte, record.Spending) bool) {
		var place []byte
		var sum record.Spending
		for key, data := range t.Scan(list, append(list, from...)) {
			at, line := key.IntAt(0)*Hour, key[len(list):len(key)-8]
			if guard.Day(at) < guard.Day(span.From) {
				break
			}
			if !bytes.Equal(line, place) {
				if place != nil && !yield(place, sum) {
					return
				}
				place, sum = bytes.Clone(line), record.Spending{}
			}
			if span.From <= at && at < span.Until {
				before := sum
				table.Decode(data, (*entry)(&sum))
				sum.Day = time.UnixMilli(at).UTC().Format(time.DateOnly)
				sum.Add(before)
			}
		}
		if place != nil {
			yield(place, sum)
		}
	}
}
