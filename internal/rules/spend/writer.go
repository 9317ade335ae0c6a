package spend

import (
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// CheckWriterClaim is the stateless rule of a writer claim.
func CheckWriterClaim(w *record.WriterClaim) error { return fault.CheckName("holder", w.Holder) }

// ApplyWriterClaim takes the claim, unless another producer's is live.
func ApplyWriterClaim(t table.Tables, step record.Step, w *record.WriterClaim) error {
	return change(t, func(s *State) error {
		if s.Writer.Live(step.At) {
			return fault.Errorf(fault.WriterHeld, "the producer %s holds the writer claim, until %s unless it renews it",
				s.Writer.Holder, text.Time(s.Writer.RenewedAt+guard.WriterLife.Milliseconds()))
		}
		s.Writer = guard.Writer{Holder: w.Holder, RenewedAt: step.At}
		return nil
	})
}

// HeldBy refuses unless holder has the live writer claim.
func (s *State) HeldBy(holder string, now int64) error {
	if !s.Writer.HeldBy(holder, now) {
		return fault.Errorf(fault.WriterLost, "%v", guard.ErrNoWriterClaim)
	}
	return nil
}

// ApplyWriterRenew renews a claim that is live.
func ApplyWriterRenew(t table.Tables, step record.Step, w *record.WriterRenew) error {
	return change(t, func(s *State) error {
		err := s.HeldBy(w.Holder, step.At)
		s.Writer.RenewedAt = step.At
		return err
	})
}

// ApplyWriterRelease gives up a claim that is live.
func ApplyWriterRelease(t table.Tables, step record.Step, w *record.WriterRelease) error {
	return change(t, func(s *State) error {
		err := s.HeldBy(w.Holder, step.At)
		s.Writer = guard.Writer{}
		return err
	})
}
