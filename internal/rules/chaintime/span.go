package chaintime

import (
	"sort"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Between two steps back of the clock the records are in order of time, so the records of a period are found by
// bisection, and only the steps need a view.
const stepsBack table.Name = "ts" // ↓seq of the first record after the step → its time

func noteStepBack(t table.Tables, step record.Step) {
	if t.HasViews() {
		table.SaveInt(t, stepsBack.Key().Desc(step.Seq), step.At)
	}
}

// Within returns the last unbroken series of records, from first to last, that were written in the span and
// whose seqs are no higher than top. timeOf reads a record's time. If it returns first > last, it has only
// found that none after last are in the span.
func Within(t table.Tables, span table.Span, top int64, timeOf func(seq int64) int64) (first, last int64) {
	start, began := int64(0), Load(t).Began
	for key, data := range t.Scan(stepsBack.Key(), stepsBack.Key().Desc(top)) {
		start, began = key.DescAt(0), table.DecodeInt(data)
		break
	}
	if began >= span.Until || timeOf(top) < span.From {
		return start, start - 1
	}
	firstAt := func(moment int64) int64 {
		return start + int64(sort.Search(int(top-start+1), func(i int) bool { return timeOf(start+int64(i)) >= moment }))
	}
	if first, last = firstAt(span.From), firstAt(span.Until)-1; first > last {
		return start, start - 1
	}
	return first, last
}
