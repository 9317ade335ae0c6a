package outbox_test

import (
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func release(s *scene) body { return record.Release{Ref: s.Ref(), Reason: "unseen"} }

func claimAndRelease(s *scene) body { return release(s.Hold()) }

func TestRelease(t *testing.T) {
	ruletest.Run(t,
		accepted("counts the time but no attempt", func(s *scene) body { return release(s.Stage(once).Hold(pooled).Wait(second)) }, is(record.StatusStaged, ""), func(s *scene) {
			s.Equal([]int64{0, second}, []int64{s.Item().Run.Attempt, s.Item().Used(s.Now)})
			s.Empty(outbox.Slots(s, directive.External, s.Now))
		}),
		accepted("brings back the run before", func(s *scene) body { return release(s.Then(s.Stage().Hold().Nack(0)).Hold()) }, is(record.StatusStaged, record.Nacked)),
		accepted("counts that run's spending once", func(s *scene) body {
			return release(s.Then(record.Say{Ref: s.Stage().Hold().Ref(), Spent: 3}).Then(s.Nack(0)).Hold())
		}, func(s *scene) { s.EqualValues(3, s.Item().Spent()) }),
		accepted("the 1000th", func(s *scene) body { return claimAndRelease(s.Stage().Repeat(999, claimAndRelease)) }),
		refused("the 1001st", fault.TooLarge, "claims taken back", func(s *scene) body { return claimAndRelease(s.Stage().Repeat(1000, claimAndRelease)) }),
		refused("release with no run", fault.NotActionable, "is staged", func(s *scene) body { return release(s.Stage()) }),
		refused("release after the lease", fault.NotActionable, "is staged", func(s *scene) body { return release(s.Stage().Hold().Wait(minute)) }),
		refused("release after a say", fault.NotActionable, "has begun", func(s *scene) body { return release(s.Then(record.Say{Ref: s.Stage().Hold().Ref()})) }),
		refused("release after a heartbeat", fault.NotActionable, "has begun", func(s *scene) body {
			return release(s.Then(record.Heartbeat{Ref: s.Stage().Hold().Ref(), LeaseUntilMS: s.Now + second}))
		}),
	)
}

func TestNack(t *testing.T) {
	longest := outbox.MaxDelay.Milliseconds()
	ruletest.Run(t,
		accepted("the longest delay", func(s *scene) body { return s.Stage().Hold().Nack(longest) }, is(record.StatusStaged, record.Nacked), func(s *scene) {
			s.Equal(start+365*day, s.Item().NotBefore)
			s.Equal("busy", s.Item().LastError)
		}),
		refused("a longer delay", fault.OutOfRange, "the delay", func(s *scene) body { return s.Stage().Hold().Nack(longest + 1) }),
		accepted("of the last attempt", func(s *scene) body { return s.Stage(once).Hold().Nack(0) }, is(record.StatusReturned, record.Nacked)),
		accepted("with the budget spent", func(s *scene) body {
			return s.Then(record.Say{Ref: s.Stage(budgeted).Hold(accepting(10)).Ref(), Spent: 10}).Nack(0)
		}, is(record.StatusReturned, record.Nacked)),
		accepted("for a revoked signer", func(s *scene) body { return s.Stage().Hold().RevokeSigner().Nack(0) }, is(record.StatusCancelled, record.Nacked)),
		refused("nack after the lease", fault.NotActionable, "is staged", func(s *scene) body { return s.Stage().Hold().Wait(minute).Nack(0) }),
		refused("negative delay", fault.OutOfRange, "the delay", func(s *scene) body { return s.Stage().Hold().Nack(-1) }),
		refused("no reason", fault.OutOfRange, "is blank", func(s *scene) body { return record.Nack{Ref: s.Stage().Hold().Ref()} }),
	)
}

func stop(with record.Stop) func(*scene) body {
	return func(s *scene) body {
		with.Ref, with.Reason = s.Stage(budgeted, readOnly).Hold(func(c *record.Claim) { c.Accepted = 5 }).Ref(), "why"
		return with
	}
}

func TestStop(t *testing.T) {
	ruletest.Run(t,
		accepted("exited", stop(record.Stop{Cause: record.Exited}), is(record.StatusStaged, record.Exited)),
		accepted("for the operator", stop(record.Stop{Cause: record.Exited, Return: true}), is(record.StatusReturned, record.Exited)),
		accepted("at the ceiling", stop(record.Stop{Cause: record.Ceiling}), is(record.StatusReturned, record.Ceiling)),
		accepted("over the budget", stop(record.Stop{Cause: record.Budget, Spent: 6}), is(record.StatusReturned, record.Budget), func(s *scene) { s.EqualValues(6, s.Item().Spent()) }),
		accepted("gate refused", stop(record.Stop{Cause: record.GateRefused, Gate: &record.Verdict{}, Account: &record.Account{}}), func(s *scene) { s.Equal(s.Seq, s.Item().AccountSeq) }),
		refused("delivered", fault.OutOfRange, "cannot be stopped", stop(record.Stop{Cause: record.Delivered})),
		refused("gate passed", fault.OutOfRange, "only a gate's refusal", stop(record.Stop{Cause: record.GateRefused, Gate: &record.Verdict{Passed: true}})),
		refused("budget with no spend", fault.OutOfRange, "says what was spent", stop(record.Stop{Cause: record.Budget})),
		refused("within the budget", fault.Conflict, "within what the run accepted", stop(record.Stop{Cause: record.Budget, Spent: 5})),
		refused("long report", fault.TooLarge, "the report", stop(record.Stop{Cause: record.Exited, Account: &record.Account{Report: long}})),
		refused("artifact without the verb", fault.DisallowedVerb, "does not grant", stop(record.Stop{Cause: record.Exited, Account: &record.Account{Artifacts: []record.Artifact{{Name: "a"}}}})),
	)
}
