package escalation

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkHealth, applyHealth) }

const failing table.Name = "pf" // a sentinel's name → the seq of the record that says it fails

// Failing reports whether a sentinel's latest run failed.
func Failing(t table.Tables, name string) bool {
	return table.LoadInt(t, failing.Key().Text(name)) != 0
}

func checkHealth(h *record.Health) error {
	return fault.CheckText("the failure", h.Failure, record.MaxReason)
}

// applyHealth notes that a sentinel has begun or ceased to fail. Only a change is recorded.
func applyHealth(t table.Tables, step record.Step, h *record.Health) error {
	s, err := FindSentinel(t, h.Sentinel)
	switch fails := h.Failure != ""; {
	case err != nil:
		return err
	case fails == Failing(t, s.Name):
		return fault.Errorf(fault.Conflict, "the health of the sentinel %q has not changed", s.Name)
	case fails:
		table.SaveInt(t, failing.Key().Text(s.Name), step.Seq)
		inbox.OpenAt(t, step, inbox.Item{Concern: record.ConcernSentinel, Tenant: s.Tenant})
	default:
		endFailure(t, s.Name)
	}
	return nil
}

func endFailure(t table.Tables, name string) {
	inbox.Close(t, table.LoadInt(t, failing.Key().Text(name)))
	t.Delete(failing.Key().Text(name))
}
