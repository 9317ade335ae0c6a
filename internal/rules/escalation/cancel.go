package escalation

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkCancel, applyCancel) }

func checkCancel(c *record.CancelEscalation) error {
	return fault.CheckText("the reason", c.Reason, record.MaxReason)
}

// applyCancel withdraws an escalation for good. If it is in council, its reserve stays open until it is settled.
func applyCancel(t table.Tables, step record.Step, c *record.CancelEscalation) error {
	e, err := loadInStatus(t, c.Escalation, record.StatusPending, record.StatusInCouncil, record.StatusWaiting)
	e.CancelSeq = step.Seq
	e.moveTo(t, record.EscalationCancelled)
	return err
}
