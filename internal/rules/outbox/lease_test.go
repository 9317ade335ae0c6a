package outbox_test

import (
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func claimWith(change func(*record.Claim), edits ...ruletest.Edit) func(*scene) body {
	return func(s *scene) body { return s.Stage(edits...).Claim(change) }
}

func TestClaim(t *testing.T) {
	ruletest.Run(t,
		accepted("opens a run", claimWith(pooled), is(record.StatusClaimed, ""), func(s *scene) {
			lease := guard.Lease{From: start, Until: start + 10*second}
			s.Equal(outbox.Run{Attempt: 1, ClaimSeq: s.Seq, Worker: "w", Hand: record.Confined, OpenedAt: start, Lease: lease}, s.Item().Run)
			s.Equal([]outbox.Slot{{Seq: s.Item().Seq}}, outbox.Slots(s, directive.External, s.Now))
		}),
		accepted("keeps the run before", func(s *scene) body { return s.Then(s.Stage().Hold().Wait(second).Nack(0)).Claim() }, func(s *scene) {
			first, ok := s.Item().Attempt(s, 1)
			s.True(ok)
			s.Equal(record.Nacked, first.Cause)
			s.Equal(second, s.Item().Run.UsedBefore)
		}),
		accepted("the longest name", claimWith(func(c *record.Claim) { c.Worker = text(record.MaxName) })),
		refused("a longer name", fault.TooLarge, "worker's name", claimWith(func(c *record.Claim) { c.Worker = text(record.MaxName + 1) })),
		accepted("the largest estimate", claimWith(accepting(canon.MaxInt))),
		refused("a larger estimate", fault.OutOfRange, "the estimate", claimWith(accepting(canon.MaxInt+1))),
		accepted("the whole budget", claimWith(accepting(10), budgeted)),
		accepted("lease of 1 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS = start + 1 })),
		accepted("lease of 300 s", claimWith(func(c *record.Claim) { c.LeaseUntilMS = start + 300*second })),
		accepted("lease up to the ceiling", claimWith(func(c *record.Claim) { c.LeaseUntilMS = start + 15*second }, brief)),
		accepted("just before the expiry", func(s *scene) body { return s.Stage().Wait(day - 1).Claim() }),
		accepted("as the delay ends", func(s *scene) body { return s.Then(s.Stage().Hold().Nack(second)).Wait(second).Claim() }),
		accepted("the lane's last slot", func(s *scene) body { return s.Set("lane.external", "2").Stage().Hold(pooled).Stage().Claim(pooled) }),
		accepted("a free hand takes no slot", func(s *scene) body { return s.Set("lane.external", "0").Stage().Claim() }),
		accepted("a lapse frees a slot", func(s *scene) body {
			return s.Set("lane.external", "1").Stage().Hold(pooled).Wait(minute).Stage().Claim(pooled)
		}),
		refused("a queue keeps its slot between steps", fault.NothingToClaim, "slots of the lane", func(s *scene) body {
			return s.Then(s.Set("lane.external", "1").Stage(queued).Hold(pooled).Nack(0)).Stage().Claim(pooled)
		}),
		accepted("a step back to before the expiry", func(s *scene) body { return s.Stage().StepBackFrom(day - 1).Claim() }),
		refusedIfNew("a step back from the expiry", fault.NotActionable, "is expired", func(s *scene) body { return s.Stage().StepBackFrom(day).Claim() }),
		refused("two holders", fault.NotActionable, "is claimed", func(s *scene) body { return s.Stage().Hold().Claim() }),
		refused("no directive", fault.NotFound, "there is no directive", func(s *scene) body { return s.Claim() }),
		refused("wrong after", fault.Conflict, "follows seq", claimWith(func(c *record.Claim) { c.After-- })),
		refused("skipped attempt", fault.Conflict, "cannot follow", claimWith(func(c *record.Claim) { c.Attempt++ })),
		refused("unknown hand", fault.OutOfRange, "no kind of hand", claimWith(func(c *record.Claim) { c.Hand = "root" })),
		refused("blank worker", fault.OutOfRange, "is blank", claimWith(func(c *record.Claim) { c.Worker = " " })),
		refused("long worker", fault.TooLarge, "worker's name", claimWith(func(c *record.Claim) { c.Worker = long })),
		refused("negative estimate", fault.OutOfRange, "the estimate", claimWith(func(c *record.Claim) { c.Accepted = -1 })),
		refused("over the budget", fault.OverBudget, "of the budget is left", claimWith(func(c *record.Claim) { c.Accepted = 11 }, budgeted)),
		refused("no limit under a budget", fault.OverBudget, "of the budget is left", claimWith(pooled, budgeted)),
		refused("empty lease", fault.OutOfRange, "a lease of 0 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS -= 10 * second })),
		refused("lease over 300 s", fault.OutOfRange, "a lease of 300001 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS += 290*second + 1 })),
		refused("lease past the ceiling", fault.OutOfRange, "a lease of 15001 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS += 5*second + 1 }, brief)),
		refused("ceiling over two runs", fault.OutOfRange, "past the ceiling", func(s *scene) body { return s.Then(s.Stage(brief).Hold().Wait(6 * second).Nack(0)).Claim() }),
		refused("too many attempts", fault.NotActionable, "is returned", func(s *scene) body { return s.Then(s.Stage(once).Hold().Nack(0)).Claim() }),
		refused("expired", fault.NotActionable, "is expired", func(s *scene) body { return s.Stage().Wait(day).Claim() }),
		refused("delayed", fault.NotActionable, "is delayed", func(s *scene) body { return s.Then(s.Stage().Hold().Nack(second)).Wait(second - 1).Claim() }),
		refused("unrecorded lapse", fault.NotActionable, "no record says so", func(s *scene) body { return s.Stage().Hold().Wait(minute).Claim() }),
		refused("acked", fault.NotActionable, "is acked", func(s *scene) body { return s.Then(s.Stage().Hold().Ack()).Claim() }),
		refused("revoked signer", fault.NotActionable, "is revoked", func(s *scene) body { return s.Stage().RevokeSigner().Claim() }),
		refused("not the canary", fault.SingleTenant, "canary", func(s *scene) body { return s.Stage().Set("canary_tenant", "c").Claim() }),
		refused("free hand in a queue", fault.NotActionable, "only pool hands", func(s *scene) body { return s.Stage(queued).Claim() }),
		refused("queue out of order", fault.NotActionable, "an earlier step", func(s *scene) body { return s.Stage(queued).Stage(queued).Claim(pooled) }),
		refused("full lane", fault.NothingToClaim, "slots of the lane", func(s *scene) body {
			return s.Set("lane.external", "1").Stage().Hold(pooled).Stage().Claim(pooled)
		}),
	)
}

func heartbeat(s *scene, lease, used int64) body {
	return record.Heartbeat{Ref: s.Ref(), LeaseUntilMS: s.Now + lease, UsedMS: used}
}

func lapse(s *scene, cause record.Cause) body {
	return record.Lapse{Ref: s.Ref(), Cause: cause, ClosedAtMS: s.Now}
}

func TestHeartbeatAndLapse(t *testing.T) {
	ruletest.Run(t,
		accepted("renewed at the last moment", func(s *scene) body { return heartbeat(s.Stage().Hold().Wait(10*second-1), minute, 10*second-1) }, func(s *scene) {
			s.Equal(guard.Lease{From: s.Now, Until: s.Now + minute, Used: 10*second - 1}, s.Item().Run.Lease)
			s.Equal(s.Seq-1, s.Item().Last, "the next record does not refer to a heartbeat")
		}),
		accepted("renewed up to the ceiling", func(s *scene) body { return heartbeat(s.Stage(brief).Hold().Wait(second), 14*second, second) }, func(s *scene) {
			s.Equal(s.Now+14*second, s.Item().Offer(s.Now, minute))
			is(record.StatusReturned, record.Ceiling)(s.Wait(14 * second))
		}),
		accepted("lapse", func(s *scene) body { return lapse(s.Stage().Hold().Wait(10*second), record.Silence) }, func(s *scene) {
			s.Equal(s.Seq, s.Item().Run.EndSeq)
			is(record.StatusStaged, record.Silence)(s.Wait(-second))
		}),
		accepted("lapse by a step back", func(s *scene) body { return s.Stage().Hold().Wait(-minute - 1).Item().Lapse() }, func(s *scene) {
			s.Contains(s.Item().LastError, "the clock stepped back")
		}),
		refused("heartbeat with no run", fault.NotActionable, "is staged", func(s *scene) body { return heartbeat(s.Stage(), second, 0) }),
		refused("revived", fault.NotActionable, "is staged", func(s *scene) body { return heartbeat(s.Stage().Hold().Wait(10*second), second, 10*second) }),
		refused("time refunded", fault.Conflict, "ms are used", func(s *scene) body { return heartbeat(s.Stage().Hold().Wait(second), second, 0) }),
		refused("renewed past the ceiling", fault.OutOfRange, "past the ceiling", func(s *scene) body { return heartbeat(s.Stage(brief).Hold().Wait(second), 15*second, second) }),
		refused("live lease lapsed", fault.NotActionable, "no lease that has lapsed", func(s *scene) body { return lapse(s.Stage().Hold(), record.Silence) }),
		refused("lapse at another time", fault.Conflict, "not as the record says", func(s *scene) body { return lapse(s.Stage().Hold().Wait(minute), record.Silence) }),
		refused("lapse for another cause", fault.Conflict, "not as the record says", func(s *scene) body { return lapse(s.Stage().Hold().Wait(10*second), record.Ceiling) }),
	)
}
