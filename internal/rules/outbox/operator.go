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
	kind.Define(checkOperatorAck, OnItem(applyOperatorAck))
	kind.Define(checkCancel, OnItem(applyCancel))
	kind.Define(checkExtend, OnItem(applyExtend))
	kind.After("outbox", afterRevoke)
}

func checkOperatorAck(a *record.OperatorAck) error { return CheckAccount(&a.Account) }

// applyOperatorAck closes a directive that is staged, claimed or returned.
func applyOperatorAck(t table.Tables, step record.Step, _ *record.OperatorAck, it *Item) error {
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
}

func checkCancel(c *record.Cancel) error {
	return fault.CheckText("the reason", c.Reason, record.MaxReason)
}

// applyCancel withdraws a directive that is not final.
func applyCancel(t table.Tables, step record.Step, c *record.Cancel, it *Item) error {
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
}

func checkExtend(e *record.Extend) error {
	amounts := []int64{e.Attempts, e.Budget, e.CeilingMS, e.SilenceMS, e.TTLMS}
	if most := slices.Max(amounts); slices.Min(amounts) < 0 || most == 0 || most > canon.MaxInt {
		return fault.Errorf(fault.OutOfRange, "an extension must add to attempts, budget, ceiling, silence or ttl, and take from none")
	}
	return nil
}

// applyExtend adds to a directive's limits, and puts one that is returned or expired back.
func applyExtend(t table.Tables, step record.Step, e *record.Extend, it *Item) error {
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
	// A directive that waits for the next day's cap goes back at once too, as the operator may have raised the cap.
	if it.Status == record.StatusReturned || it.Run.Cause == record.Budget {
		it.Status, it.NotBefore = record.StatusStaged, 0
	}
	return nil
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

// The views by which a revoked signer's directives are cancelled, however many there are.
const (
	bySigner      table.Name = "vs" // signer, seq, while it is staged or expired
	revokedCounts table.Name = "vn" // signer → how many those were when it was revoked
	toCancel      table.Name = "vu" // a revoked signer, until all of those are cancelled
)

// afterRevoke notes what a revocation leaves to be cancelled.
func afterRevoke(t table.Tables, _ record.Step, r *record.Revoke) error {
	var count int64
	for range t.Scan(bySigner.Key().Text(r.KeyID), nil) {
		count++
	}
	if count > 0 {
		table.SaveInt(t, revokedCounts.Key().Text(r.KeyID), count)
		t.Put(toCancel.Key().Text(r.KeyID), nil)
	}
	return nil
}

// WaitingAtRevocation returns how many directives were staged or expired when their signer was revoked.
func WaitingAtRevocation(t table.Tables, signer string) int64 {
	return table.LoadInt(t, revokedCounts.Key().Text(signer))
}

// Cancellations returns up to limit records that cancel what revoked signers have left. Expired
// directives get one too, since a step of the clock would stage them again.
func Cancellations(t table.Tables, now int64, limit int) (cancels []record.Body) {
	for _, mark := range table.First(t, toCancel.Key(), nil, limit) {
		left := table.First(t, bySigner.Key().Bytes(mark[len(toCancel):]), nil, limit-len(cancels))
		if len(left) == 0 {
			t.Delete(mark)
		}
		for _, key := range left {
			it := Load(t, key.IntAt(0), now)
			cancels = append(cancels, &record.Cancel{Ref: it.Ref(), Reason: "its signer was revoked"})
		}
		if len(cancels) == limit {
			break
		}
	}
	return cancels
}
