package outbox

import (
	"fmt"
	"time"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// outputGrace is how long after a pool hand's run its output is waited for. A supervisor that was killed
// may have left none, so the wait has an end.
const outputGrace = time.Minute

// Blockers returns the directives that are unfinished at now. It reads every item, since an audit has no
// views. An expired directive is not among them: it can run only if the operator extends it.
func Blockers(t table.Tables, now int64) (found []lineage.Blocker) {
	counts, first := map[record.Status]int{}, map[record.Status]Item{}
	var outputs int
	var due int64
	for _, data := range t.Scan(items.Key(), nil) {
		var it Item
		if table.Decode(data, &it); it.Status == record.StatusStaged {
			it = Load(t, it.Seq, now)
		}
		if counts[it.Status]++; counts[it.Status] == 1 {
			first[it.Status] = it
		}
		if until := it.outputDue(t, now); until > now {
			outputs, due = outputs+1, max(due, until)
		}
	}
	for _, sort := range []struct {
		status record.Status
		remedy string
	}{
		{record.StatusStaged, "Let a worker take a staged one, or run `irin outbox cancel %s`."},
		{record.StatusClaimed, "Wait for a claimed one, or run `irin outbox cancel %s`."},
		{record.StatusReturned, "End a returned one with `irin outbox cancel %s`, or `extend` it."},
	} {
		if n := counts[sort.status]; n > 0 {
			it := first[sort.status]
			found = append(found, lineage.Blocker{
				What:   text.Count(n, string(sort.status)+" directive"),
				Remedy: fmt.Sprintf(sort.remedy, fmt.Sprintf("%.12s --tenant %s", it.ID, it.Tenant)),
			})
		}
	}
	if outputs > 0 {
		found = append(found, lineage.Blocker{
			What:   text.Count(outputs, "directive") + " with a run whose output is not yet recorded",
			Remedy: "Wait for the output, until " + text.Time(due+999) + " at most.",
		})
	}
	return found
}

// outputDue returns until when the output of one of the item's ended runs may still come, or 0.
func (it *Item) outputDue(t table.Tables, now int64) int64 {
	for n := it.Run.Attempt; n > 0; n-- {
		run, _ := it.Attempt(t, n)
		switch until := run.ClosedAt + outputGrace.Milliseconds(); {
		case run.Cause == "":
		case until <= now:
			return 0
		case run.Hand != record.Free && run.OutputSeq == 0:
			return until
		}
	}
	return 0
}
