package outbox

import (
	"time"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckClaim, OnItem(applyClaim))
	kind.Define(nil, OnItem(applyHeartbeat))
	kind.Define(nil, OnItem(applyLapse))
}

// CheckClaim is the stateless rule of a claim.
func CheckClaim(c *record.Claim) error {
	switch {
	case c.Hand != record.Free && c.Hand != record.Confined && c.Hand != record.Networked && c.Hand != record.Unconfined:
		return fault.Errorf(fault.OutOfRange, "%+.40q is no kind of hand", c.Hand)
	case c.Accepted < 0 || c.Accepted > canon.MaxInt:
		return fault.Errorf(fault.OutOfRange, "the estimate is %d, but must be 1 to 2^53-1", c.Accepted)
	}
	return fault.CheckWords("the worker's name", c.Worker, record.MaxName)
}

// applyClaim opens a run.
func applyClaim(t table.Tables, step record.Step, c *record.Claim, it *Item) error {
	if err := it.claimable(t, step, c.Hand); err != nil {
		return err
	}
	lease, err := it.grant(step.At, c.LeaseUntilMS, it.Used(step.At))
	switch {
	case err != nil:
		return err
	case c.Attempt != it.Run.Attempt+1:
		return fault.Errorf(fault.Conflict, "attempt %d cannot follow attempt %d", c.Attempt, it.Run.Attempt)
	case it.Budget > 0 && (c.Accepted == 0 || c.Accepted > it.Budget-it.Spent()):
		return fault.Errorf(fault.OverBudget, "the claim accepts %d, but %d of the budget is left",
			c.Accepted, it.Budget-it.Spent())
	}
	// A receipt shows neither the settings nor the other directives that a lane's count needs.
	if c.Hand != record.Free && !step.Excerpt {
		if err := takeSlot(t, it, step.At); err != nil {
			return err
		}
	}
	if it.Run.Attempt > 0 {
		it.savePast(t, &it.Run)
	}
	it.Status, it.SpentBefore, it.NotBefore = record.StatusClaimed, it.Spent(), 0
	it.Run = Run{
		Attempt: c.Attempt, ClaimSeq: step.Seq, Handle: c.Handle, Worker: c.Worker, Hand: c.Hand,
		OpenedAt: step.At, Lease: lease, UsedBefore: lease.Used, Accepted: c.Accepted,
	}
	listRun(t, it, true)
	return nil
}

func (it *Item) claimable(t table.Tables, step record.Step, hand record.Hand) error {
	status, err := it.recordedStatus(t, step)
	switch {
	case err != nil:
		return err
	case status != record.StatusStaged:
		return it.notActionable(status)
	case step.At < it.NotBefore:
		return fault.Errorf(fault.NotActionable, "directive %s is delayed for another %v",
			it.ID, time.Duration(it.NotBefore-step.At)*time.Millisecond)
	case it.Queue != "" && hand == record.Free:
		return fault.Errorf(fault.NotActionable, "directive %s is a step of the queue %q, which only pool hands run", it.ID, it.Queue)
	case it.Behind:
		return fault.Errorf(fault.NotActionable, "directive %s waits for an earlier step of the queue %q", it.ID, it.Queue)
	case keys.Revoked(t, it.Signer):
		return fault.Errorf(fault.NotActionable, "the signer of directive %s is revoked", it.ID)
	}
	return settings.Admit(t, it.Tenant)
}

// Offer returns the deadline of the lease that the item can be given now for the length asked.
func (it *Item) Offer(now, length int64) int64 {
	return guard.Grant(now, length, it.Used(now), it.Ceiling).Until
}

func (it *Item) grant(now, until, used int64) (guard.Lease, error) {
	lease := guard.Grant(now, until-now, used, it.Ceiling)
	if lease.Until != until || !lease.Live(now) {
		return lease, fault.Errorf(fault.OutOfRange, "a lease of %d ms is empty, over 300 s or past the ceiling", until-now)
	}
	return lease, nil
}

// applyHeartbeat renews a live lease.
func applyHeartbeat(t table.Tables, step record.Step, h *record.Heartbeat, it *Item) (err error) {
	it.Last = h.After
	// A receipt holds only a run's last heartbeat, so the time used cannot be recomputed from it.
	if !step.Excerpt || it.Status != record.StatusClaimed || h.UsedMS < it.Run.Lease.Used {
		if err := it.Held(t, step.At); err != nil {
			return err
		}
		if used := it.Used(step.At); h.UsedMS != used {
			return fault.Errorf(fault.Conflict, "the heartbeat says that %d ms are used, but %d are", h.UsedMS, used)
		}
	}
	it.Run.Heartbeats++
	it.Run.Lease, err = it.grant(step.At, h.LeaseUntilMS, h.UsedMS)
	return err
}

// Lapse returns the record that notes the end of a run whose lease has lapsed.
func (it *Item) Lapse() *record.Lapse {
	return &record.Lapse{Ref: it.Ref(), Cause: it.Run.Cause, ClosedAtMS: it.Run.ClosedAt}
}

// applyLapse makes a lapse final, so that no step of the clock revives the lease.
func applyLapse(t table.Tables, step record.Step, l *record.Lapse, it *Item) error {
	if it.Status != record.StatusClaimed || it.Run.Lease.Live(step.At) {
		return fault.Errorf(fault.NotActionable, "directive %s has no lease that has lapsed", it.ID)
	}
	it.lapse(t, step.At)
	it.Run.EndSeq = step.Seq
	if l.Cause != it.Run.Cause || l.ClosedAtMS != it.Run.ClosedAt {
		return fault.Errorf(fault.Conflict, "the run ended at %d for %s, not as the record says", it.Run.ClosedAt, it.Run.Cause)
	}
	return nil
}
