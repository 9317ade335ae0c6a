package spend

import (
	"errors"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(nil, onState(applyReserve))
	kind.Define(checkSettle, onState(applySettle))
	kind.Define(nil, onState(applyAcknowledge))
}

// MaxCost is the most that one call can be said to have cost, which keeps every sum exact.
const MaxCost = 1_000_000 * guard.Dollar

// applyReserve sets one charge unit aside for the council's next try at an escalation.
func applyReserve(t table.Tables, step record.Step, r *record.Reserve, s *State) error {
	purse := s.Purse(t, r.Holder, step.At)
	switch err := purse.Reserve(); {
	case err != nil:
		return refusal(err)
	case len(escalation.Sentinels(t)) == 0 && len(access.Sentinels(t)) == 0:
		return fault.Errorf(fault.GateClosed, "no sentinel is loaded")
	case s.Open.Seq != 0:
		return fault.Errorf(fault.Conflict, "the reserve at seq %d is not yet settled", s.Open.Seq)
	case r.Amount != purse.ChargeUnit || r.Armed != purse.Armed:
		return fault.Errorf(fault.Conflict, "the reserve misstates the charge unit or the arm")
	}
	s.Open = Reserve{Seq: step.Seq, At: step.At, Escalation: r.Escalation, Amount: r.Amount, Holder: r.Holder}
	s.Open.book(t, record.Usage{Calls: 1, AtReserve: 1, Cost: r.Amount})
	return escalation.BeginTry(t, r.Escalation)
}

// book changes what the reserve's call counts for, on the day of the reserve.
func (o Reserve) book(t table.Tables, change record.Usage) {
	addToDay(t, guard.Day(o.At), change.Cost)
	ledger.Book(t, o.At, record.Spending{Tenant: escalation.Load(t, o.Escalation).Tenant, Source: record.ByCouncil, Usage: change})
}

func refusal(err error) error {
	switch {
	case errors.Is(err, guard.ErrNoWriterClaim):
		return fault.Errorf(fault.WriterLost, "%v", err)
	case errors.Is(err, guard.ErrOvershot):
		return fault.Errorf(fault.Overshoot, "%v", err)
	case errors.Is(err, guard.ErrNotArmed):
		return fault.Errorf(fault.NotArmed, "%v", err)
	}
	return fault.Errorf(fault.OverCeiling, "%v", err)
}

func checkSettle(s *record.Settle) error {
	if s.Reported != nil && (*s.Reported < 0 || *s.Reported > MaxCost) {
		return fault.Errorf(fault.OutOfRange, "a cost is $0 to %v", MaxCost)
	}
	return fault.CheckText("the refusal", s.Refusal, record.MaxReason)
}

// Settlement returns the record that closes the open reserve.
func (o Reserve) Settlement(reported *guard.Micros, endedWell, metered bool) *record.Settle {
	cost := guard.Charge(o.Amount, reported, endedWell || metered)
	return &record.Settle{Reserve: o.Seq, Reported: reported, EndedWell: endedWell, Metered: metered, Cost: cost, Overshoot: cost > o.Amount}
}

// applySettle books a call's cost on the day of its reserve. An overshoot stops the producer.
func applySettle(t table.Tables, step record.Step, r *record.Settle, s *State) error {
	open := s.Open
	if open.Seq == 0 || r.Reserve != open.Seq {
		return fault.Errorf(fault.NotActionable, "the reserve at seq %d is not open", r.Reserve)
	}
	if due := open.Settlement(r.Reported, r.EndedWell, r.Metered); r.Cost != due.Cost || r.Overshoot != due.Overshoot {
		return fault.Errorf(fault.Conflict, "the call counts for %v, not as the record says", due.Cost)
	}
	change := record.Usage{Cost: r.Cost - open.Amount}
	if r.Reported != nil && *r.Reported == r.Cost {
		change.AtReserve = -1
	}
	open.book(t, change)
	s.Open = Reserve{}
	if r.Overshoot {
		// Arming clears an overshoot, so a challenge that was issued before the overshoot is
		// dropped.
		s.Overshoot, s.Arm, s.Challenge = step.Seq, Arm{}, guard.Challenge{}
		tenant := escalation.Load(t, open.Escalation).Tenant
		inbox.OpenAt(t, step, inbox.Item{Concern: record.ConcernOvershoot, Tenant: tenant, Escalation: open.Escalation})
	}
	return escalation.EndTry(t, step, open.Escalation, r)
}

// applyAcknowledge clears an overshoot. It arms nothing.
func applyAcknowledge(_ table.Tables, _ record.Step, _ *record.Acknowledge, s *State) error {
	if s.Overshoot == 0 {
		return fault.Errorf(fault.NotActionable, "there is no overshoot to acknowledge")
	}
	s.Overshoot = 0
	return nil
}
