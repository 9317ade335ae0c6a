package inbox

import (
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// Blockers returns the items that would vanish unseen if the log were closed. An overshoot would not: it
// is carried.
func Blockers(t table.Tables) []lineage.Blocker {
	open := Count(t, Filter{Concerns: record.Concerns()})
	if open.Overshoot = 0; open.Total() == 0 {
		return nil
	}
	return []lineage.Blocker{{
		What:   text.Count(open.Total(), "item") + " in the inbox",
		Remedy: "Read `irin inbox`, and clear each item with `irin inbox done ID`.",
	}}
}
