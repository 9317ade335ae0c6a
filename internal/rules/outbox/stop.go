package outbox

import (
	"cmp"
	"slices"
	"time"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// MaxDelay is the longest that a nack or a stop can put off the next attempt.
const MaxDelay = 365 * 24 * time.Hour

// CheckNack is the stateless rule of a nack.
func CheckNack(n *record.Nack) error { return checkEnding(n.Reason, n.DelayMS) }

func checkEnding(reason string, delay int64) error {
	if delay < 0 || delay > MaxDelay.Milliseconds() {
		return fault.Errorf(fault.OutOfRange, "the delay must be 0 to 365 days")
	}
	return fault.CheckWords("the reason", reason, record.MaxReason)
}

// ApplyNack closes a live run whose holder gives the work back.
func ApplyNack(t table.Tables, step record.Step, n *record.Nack) error {
	return ApplyStop(t, step, &record.Stop{Ref: n.Ref, Cause: record.Nacked, DelayMS: n.DelayMS, Reason: n.Reason})
}

// CheckStop is the stateless rule of a stop.
func CheckStop(s *record.Stop) error {
	causes := []record.Cause{record.GateRefused, record.Exited, record.Silence, record.Budget, record.Ceiling, record.Interrupted}
	switch {
	case !slices.Contains(causes, s.Cause):
		return fault.Errorf(fault.OutOfRange, "a run cannot be stopped for the cause %+.40q", s.Cause)
	case s.Gate != nil && (s.Gate.Passed || s.Cause != record.GateRefused):
		return fault.Errorf(fault.OutOfRange, "only a gate's refusal can stop a run")
	case s.Spent < 0 || s.Spent > canon.MaxInt || (s.Spent > 0) != (s.Cause == record.Budget):
		return fault.Errorf(fault.OutOfRange, "a stop for the budget, and no other, says what was spent")
	case s.Account != nil:
		if err := CheckAccount(s.Account); err != nil {
			return err
		}
	}
	return cmp.Or(checkEnding(s.Reason, s.DelayMS), checkVerdict(s.Gate))
}

// ApplyStop closes a live run without a delivery.
func ApplyStop(t table.Tables, step record.Step, s *record.Stop) error {
	return Change(t, step, s.Ref, func(it *Item) error {
		if err := it.Held(t, step.At); err != nil {
			return err
		}
		if s.Cause == record.Budget {
			if !it.Run.Overspends(s.Spent) {
				return fault.Errorf(fault.Conflict, "spending %d is within what the run accepted", s.Spent)
			}
			it.Run.Spent = s.Spent
		}
		if s.Account != nil {
			if err := it.MayDeliver(t, s.Account, nil); err != nil {
				return err
			}
			it.AccountSeq, it.Run.Artifacts = step.Seq, s.Account.Artifacts
		}
		it.closeRun(step, s.Cause, s.Reason)
		if s.Cause == record.Ceiling {
			// A hand is stopped a moment early, to be gone by the deadline. That moment buys no new run.
			it.Run.Lease.Used = max(it.Run.Lease.Used, it.Ceiling)
		}
		it.putBack(t, s.Return || s.Cause == record.Budget)
		if s.DelayMS > 0 {
			it.NotBefore = step.At + s.DelayMS
		}
		return nil
	})
}

// Overspends reports whether a total is past what the run accepted.
func (r *Run) Overspends(spent int64) bool { return r.Accepted > 0 && spent > r.Accepted }
