package spend

import (
	"errors"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/table"
)

// MaxCost is the most that one call can be said to have cost, which keeps every sum exact.
const MaxCost = 1_000_000 * guard.Dollar

// ApplyReserve sets one charge unit aside for the council's next try at an escalation.
func ApplyReserve(t table.Tables, step record.Step, r *record.Reserve) error {
	return change(t, func(s *State) error {
		purse := s.Purse(t, r.Holder, step.At)
		switch err := purse.Reserve(); {
		case err != nil:
			return refusal(err)
		case len(Sentinels(t)) == 0:
			return api.Errorf(api.GateClosed, "no sentinel is loaded")
		case s.Open.Seq != 0:
			return api.Errorf(api.Conflict, "the reserve at seq %d is not yet settled", s.Open.Seq)
		case r.Amount != purse.ChargeUnit || r.Armed != purse.Armed:
			return api.Errorf(api.Conflict, "the reserve misstates the charge unit or the arm")
		}
		s.Open = Open{Seq: step.Seq, Day: guard.Day(step.At), Escalation: r.Escalation, Amount: r.Amount, Holder: r.Holder}
		book(t, s.Open.Day, r.Amount)
		return tryEscalation(t, r.Escalation)
	})
}

func refusal(err error) error {
	switch {
	case errors.Is(err, guard.ErrNoWriterClaim):
		return api.Errorf(api.WriterLost, "%v", err)
	case errors.Is(err, guard.ErrOvershot):
		return api.Errorf(api.Overshoot, "%v", err)
	case errors.Is(err, guard.ErrNotArmed):
		return api.Errorf(api.NotArmed, "%v", err)
	}
	return api.Errorf(api.OverCeiling, "%v", err)
}

// CheckSettle is the stateless rule of a settlement.
func CheckSettle(s *record.Settle) error {
	if s.Reported != nil && (*s.Reported < 0 || *s.Reported > MaxCost) {
		return api.Errorf(api.OutOfRange, "a cost is $0 to %v", MaxCost)
	}
	return api.CheckText("the refusal", s.Refusal, record.MaxReason)
}

// Settlement returns the record that closes the open reserve.
func (o Open) Settlement(reported *guard.Micros, endedWell bool) *record.Settle {
	cost := guard.Charge(o.Amount, reported, endedWell)
	return &record.Settle{Reserve: o.Seq, Reported: reported, EndedWell: endedWell, Cost: cost, Overshoot: cost > o.Amount}
}

// ApplySettle books a call's cost on the day of its reserve. An overshoot stops the producer.
func ApplySettle(t table.Tables, step record.Step, r *record.Settle) error {
	return change(t, func(s *State) error {
		open := s.Open
		if open.Seq == 0 || r.Reserve != open.Seq {
			return api.Errorf(api.NotActionable, "the reserve at seq %d is not open", r.Reserve)
		}
		if due := open.Settlement(r.Reported, r.EndedWell); r.Cost != due.Cost || r.Overshoot != due.Overshoot {
			return api.Errorf(api.Conflict, "the call counts for %v, not as the record says", due.Cost)
		}
		book(t, open.Day, r.Cost-open.Amount)
		s.Open = Open{}
		if r.Overshoot {
			// Arming clears an overshoot, which a challenge from before it must not do.
			s.Overshoot, s.Arm, s.Challenge = step.Seq, Arm{}, guard.Challenge{}
		}
		return afterTry(t, open.Escalation, r)
	})
}

// ApplyAcknowledge clears an overshoot. It arms nothing.
func ApplyAcknowledge(t table.Tables, _ record.Step, _ *record.Acknowledge) error {
	return change(t, func(s *State) error {
		if s.Overshoot == 0 {
			return api.Errorf(api.NotActionable, "there is no overshoot to acknowledge").WithHint("`irin spend` shows the state.")
		}
		s.Overshoot = 0
		return nil
	})
}
