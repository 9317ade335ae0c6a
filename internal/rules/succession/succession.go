// Package succession holds the rules for closing a log: what must be finished first, and what
// the next log carries on ([Carried]). Everything else stays behind in the closed log.
//
// The writer of the next log and the auditor of the link both call [Carried], so they cannot disagree.
package succession

import (
	"slices"
	"strings"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(nil, applyClose) }

// blockers returns all that is unfinished. Only a writer has the inbox, which is a view.
func blockers(t table.Tables, step record.Step) []lineage.Blocker {
	all := slices.Concat(outbox.Blockers(t, step.At), escalation.Blockers(t), spend.Blockers(t), docs.Blockers(t))
	if step.New {
		all = append(all, inbox.Blockers(t)...)
	}
	return all
}

// Carried returns the records that follow log.follow in the next log, given the tables of a closed log
// with their views. Links that exist must still verify, so what it makes of today's kinds must not change.
func Carried(t table.Tables) []record.Body {
	now := chaintime.Load(t).Last
	// Yesterday counts again if the clock steps back over midnight.
	yesterday := guard.Day(now) - 1
	documents := docs.Carry(t)
	return slices.Concat(
		keys.Carry(t), access.Carry(t), outbox.Carry(t), documents, evidence.Carry(t, documents),
		meter.Carry(t, yesterday), escalation.Carry(t), spend.Carry(t, yesterday, now),
		ledger.Carry(t, yesterday),
		settings.Carry(t), // last, since canary_tenant would refuse another tenant's sentinel
	)
}

// applyClose ends the log, unless work would be lost with it.
func applyClose(t table.Tables, step record.Step, _ *record.Close) error {
	var what, remedies []string
	for _, b := range blockers(t, step) {
		what, remedies = append(what, b.What), append(remedies, b.Remedy)
	}
	if len(what) > 0 {
		return fault.Errorf(fault.NotActionable, "the log has unfinished work: %s", strings.Join(what, "; ")).
			WithHint("%s", strings.Join(remedies, " "))
	}
	chaintime.Stop(t)
	return nil
}
