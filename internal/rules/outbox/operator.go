package outbox

import (
	"slices"
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkOperatorAck, applyOperatorAck)
	kind.Define(checkCancel, applyCancel)
	kind.Define(checkExtend, applyExtend)
}

func checkOperatorAck(a *record.OperatorAck) error { return CheckAccount(&a.Account) }

// applyOperatorAck closes a directive that is staged, claimed or returned.
func applyOperatorAck(t table.Tables, step record.Step, a *record.OperatorAck) error {
	return Change(t, step, a.Ref, func(it *Item) error {
		switch status, err := it.recordedStatus(t, step); {
		case err != nil:
			return err
		case status == record.StatusClaimed:
			it.closeRun(step, record.OperatorAcked, "")
		case status != record.StatusStaged && status != record.StatusReturned:
			return it.notActionable(status)
		}
		it.Status, it.AckedAt, it.AccountSeq, it.ByOperator = record.StatusAcked, step.At, step.Seq, true
		return nil
	})
}

func checkCancel(c *record.Cancel) error {
	return fault.CheckText("the reason", c.Reason, record.MaxReason)
}

// applyCancel withdraws a directive that is not final.
func applyCancel(t table.Tables, step record.Step, c *record.Cancel) error {
	return Change(t, step, c.Ref, func(it *Item) error {
		switch status, err := it.recordedStatus(t, step); {
		case err != nil:
			return err
		case status.Final():
			return it.notActionable(status)
		case status == record.StatusClaimed:
			it.closeRun(step, record.Cancelled, c.Reason)
		}
		it.Status = record.StatusCancelled
		if c.Reason != "" {
			it.LastError = c.Reason
		}
		return nil
	})
}

func checkExtend(e *record.Extend) error {
	amounts := []int64{e.Attempts, e.Budget, e.CeilingMS, e.SilenceMS, e.TTLMS}
	if most := slices.Max(amounts); slices.Min(amounts) < 0 || most == 0 || most > canon.MaxInt {
		return fault.Errorf(fault.OutOfRange, "an extension must add to attempts, budget, ceiling, silence or ttl, and take from none")
	}
	return nil
}

// applyExtend adds to a directive's limits, and puts one that is returned or expired back.
func applyExtend(t table.Tables, step record.Step, e *record.Extend) error {
	return Change(t, step, e.Ref, func(it *Item) error {
		switch status, err := it.recordedStatus(t, step); {
		case err != nil:
			return err
		case status.Final():
			return it.notActionable(status)
		case keys.Revoked(t, it.Signer):
			return fault.Errorf(fault.NotActionable, "the signer of directive %s is revoked", it.ID)
		}
		if err := it.extend(e.Extension, step); err != nil || it.Status == record.StatusClaimed {
			return err
		}
		lacking := it.exhausted()
		if lacking == "" && (step.At >= it.ExpiresAt || step.New && it.everExpired(t)) {
			lacking = "ttl"
		}
		if lacking != "" {
			return fault.Errorf(fault.NotActionable, "directive %s would still have no %s left", it.ID, lacking)
		}
		if it.Status == record.StatusReturned {
			it.Status, it.NotBefore = record.StatusStaged, 0
		}
		return nil
	})
}

func (it *Item) extend(e record.Extension, step record.Step) error {
	if e.Budget > 0 && it.Budget == 0 {
		return fault.Errorf(fault.NotActionable, "directive %s has no budget to add to", it.ID)
	}
	it.MaxAttempts += e.Attempts
	it.Budget += e.Budget
	it.Ceiling += e.CeilingMS
	it.Silence += e.SilenceMS
	if e.TTLMS > 0 {
		it.ExpiresAt, it.ExpirySeq = max(it.ExpiresAt, step.At)+e.TTLMS, step.Seq
	}
	switch most, left := directive.MaxCeiling.Milliseconds(), it.Ceiling-it.Used(step.At); {
	case left > most:
		return fault.Errorf(fault.OutOfRange, "that leaves %v of the ceiling, and 30m is the most",
			time.Duration(left)*time.Millisecond)
	case it.Silence > most:
		return fault.Errorf(fault.OutOfRange, "that allows a silence of over 30m")
	case it.MaxAttempts-it.Run.Attempt > directive.MaxAttempts:
		return fault.Errorf(fault.OutOfRange, "that leaves over %d attempts", directive.MaxAttempts)
	case max(it.Budget, it.ExpiresAt) > canon.MaxInt:
		return fault.Errorf(fault.OutOfRange, "that takes the budget or the expiry past 2^53-1")
	}
	return nil
}
