package outbox

import (
	"cmp"
	"slices"
	"time"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckNack, OnItem(applyNack))
	kind.Define(checkStop, OnItem(applyStop))
	kind.Define(checkRelease, OnItem(applyRelease))
}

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

// applyNack closes a live run whose holder gives the work back.
func applyNack(t table.Tables, step record.Step, n *record.Nack, it *Item) error {
	return applyStop(t, step, &record.Stop{Ref: n.Ref, Cause: record.Nacked, DelayMS: n.DelayMS, Reason: n.Reason}, it)
}

func checkStop(s *record.Stop) error {
	causes := []record.Cause{record.GateRefused, record.Exited, record.Silence, record.Budget, record.Ceiling, record.Limit, record.Interrupted}
	switch {
	case !slices.Contains(causes, s.Cause):
		return fault.Errorf(fault.OutOfRange, "a run cannot be stopped for the cause %+.40q", s.Cause)
	case s.Gate != nil && (s.Gate.Passed || s.Cause != record.GateRefused):
		return fault.Errorf(fault.OutOfRange, "only a gate's refusal can stop a run")
	case s.Spent < 0 || s.Spent > canon.MaxInt || (s.Spent > 0 || s.DailyCap) && s.Cause != record.Budget:
		return fault.Errorf(fault.OutOfRange, "only a stop for the budget says what was spent, or names the daily cap")
	case s.Account != nil:
		if err := CheckAccount(s.Account); err != nil {
			return err
		}
	}
	return cmp.Or(checkEnding(s.Reason, s.DelayMS), CheckVerdict(s.Gate))
}

// applyStop closes a live run without a delivery.
func applyStop(t table.Tables, step record.Step, s *record.Stop, it *Item) error {
	if err := it.Held(t, step.At); err != nil {
		return err
	}
	switch run := &it.Run; {
	case s.Cause != record.Budget, s.Spent == 0 && run.HasAPI: // The gateway stops a call before it spends.
	case s.Spent == 0 || s.DailyCap:
		return fault.Errorf(fault.OutOfRange, "a stop for the budget says what was spent, unless a model call did not fit")
	case run.MeteredIn != "":
		return ErrMetered
	case !run.Overspends(s.Spent):
		return fault.Errorf(fault.Conflict, "spending %d is within what the run accepted", s.Spent)
	default:
		it.SaySpent(t, step.At, s.Spent)
	}
	if s.Account != nil {
		if err := it.MayDeliver(t, s.Account, nil); err != nil {
			return err
		}
		it.AccountSeq, it.Run.Artifacts = step.Seq, s.Account.Artifacts
	}
	it.closeRun(step, s.Cause, s.Reason)
	if s.Cause == record.Ceiling {
		// A hand is stopped slightly before the deadline. The time left over must not allow another
		// run.
		it.Run.Lease.Used = max(it.Run.Lease.Used, it.Ceiling)
	}
	it.requeue(t, s.Return || s.Cause == record.Budget && !s.DailyCap)
	if s.DelayMS > 0 {
		it.NotBefore = step.At + s.DelayMS
	}
	return nil
}

// ErrMetered refuses a hand's own word for what a metered run has spent.
var ErrMetered = fault.Errorf(fault.Conflict, "the run is metered, so only its calls say what it has spent")

// SaySpent takes a hand's word for its run's total, which never goes down.
func (it *Item) SaySpent(t table.Tables, now, total int64) {
	if more := total - it.Run.Spent; more > 0 {
		it.Run.Spent = total
		ledger.Book(t, now, record.Spending{Tenant: it.Tenant, Source: record.BySaying, Said: more, Unit: string(it.Unit)})
	}
}

// Overspends reports whether a total is past what the run accepted.
func (r *Run) Overspends(spent int64) bool { return r.Accepted > 0 && spent > r.Accepted }

// maxReleases keeps a worker that claims and releases in a loop from flooding the chain.
const maxReleases = 1000

func checkRelease(r *record.Release) error { return checkEnding(r.Reason, 0) }

// applyRelease takes back a claim under which nothing has been done. The attempt does not count,
// but its time does, so that no worker can get round the ceiling this way. A free hand renews its own lease, so
// its heartbeat shows that it has begun. A pool hand's supervisor renews it while it prepares the sandbox.
func applyRelease(t table.Tables, step record.Step, r *record.Release, it *Item) error {
	released := it.Run
	switch err := it.Held(t, step.At); {
	case err != nil:
		return err
	case released.HasActed(), released.Hand == record.Free && (r.After != released.ClaimSeq || released.Heartbeats > 0):
		return fault.Errorf(fault.NotActionable, "the run of directive %s has begun, so its claim cannot be taken back", it.ID)
	case it.Releases == maxReleases:
		return fault.Errorf(fault.TooLarge, "directive %s has had %d claims taken back", it.ID, maxReleases)
	}
	listRun(t, it, false)
	if released.Hand != record.Free && it.Queue == "" {
		freeSlot(t, it)
	}
	it.Run, _ = it.Attempt(t, released.Attempt-1)
	t.Delete(pastRuns.Key().Int(it.Seq).Int(it.Run.Attempt))
	elapsed := released.Used(step.At) - released.UsedBefore
	it.Run.UsedBefore, it.Run.Lease.Used = it.Run.UsedBefore+elapsed, it.Run.Lease.Used+elapsed
	it.SpentBefore -= it.Run.Spent
	it.Releases++
	it.requeue(t, false)
	return nil
}
