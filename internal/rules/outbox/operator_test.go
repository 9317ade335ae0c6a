package outbox_test

import (
	"testing"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func extension(s *scene, e record.Extension) body { return record.Extend{Ref: s.Ref(), Extension: e} }

func extend(e record.Extension, edits ...ruletest.Edit) func(*scene) body {
	return func(s *scene) body { return extension(s.Stage(edits...), e) }
}

var oneMore = record.Extension{Attempts: 1}

func returned(s *scene) *scene { return s.Then(s.Stage(once).Hold().Nack(minute)) }

func TestOperatorAck(t *testing.T) {
	ruletest.Run(t,
		accepted("when staged", func(s *scene) body { return record.OperatorAck{Ref: s.Stage().Ref()} }, is(record.StatusAcked, ""), func(s *scene) { s.True(s.Item().ByOperator) }),
		accepted("when claimed", func(s *scene) body { return record.OperatorAck{Ref: s.Stage().Hold().Ref()} }, is(record.StatusAcked, record.OperatorAcked)),
		accepted("when returned", func(s *scene) body { return record.OperatorAck{Ref: returned(s).Ref()} }, is(record.StatusAcked, record.Nacked)),
		refusedIfNew("after a step back from the expiry", fault.NotActionable, "is expired", func(s *scene) body { return record.OperatorAck{Ref: s.Stage().StepBackFrom(day).Ref()} }),
		refused("ack when expired", fault.NotActionable, "is expired", func(s *scene) body { return record.OperatorAck{Ref: s.Stage().Wait(day).Ref()} }),
		refused("ack over a lapse", fault.NotActionable, "no record says so", func(s *scene) body { return record.OperatorAck{Ref: s.Stage().Hold().Wait(minute).Ref()} }),
	)
}

func TestCancel(t *testing.T) {
	ruletest.Run(t,
		accepted("when expired", func(s *scene) body { return record.Cancel{Ref: s.Stage().Wait(day).Ref()} }, is(record.StatusCancelled, "")),
		accepted("when claimed", func(s *scene) body { return record.Cancel{Ref: s.Stage().Hold().Ref(), Reason: text(record.MaxReason)} }, is(record.StatusCancelled, record.Cancelled), func(s *scene) {
			s.Len(s.Item().LastError, record.MaxReason)
		}),
		refused("over a lapse", fault.NotActionable, "no record says so", func(s *scene) body { return record.Cancel{Ref: s.Stage().Hold().Wait(minute).Ref()} }),
		refused("cancel when acked", fault.NotActionable, "is acked", func(s *scene) body { return record.Cancel{Ref: s.Then(s.Stage().Hold().Ack()).Ref()} }),
		refused("cancel with a long reason", fault.TooLarge, "the reason", func(s *scene) body { return record.Cancel{Ref: s.Stage().Ref(), Reason: long} }),
	)
}

func TestExtend(t *testing.T) {
	ruletest.Run(t,
		accepted("each limit to its most", extend(record.Extension{Attempts: 45, Budget: canon.MaxInt - 10, CeilingMS: 30*minute - 15*second, SilenceMS: 25 * minute, TTLMS: 1}, brief, budgeted), func(s *scene) {
			it := s.Item()
			s.Equal([]int64{50, canon.MaxInt, 30 * minute, 30 * minute, start + day + 1}, []int64{it.MaxAttempts, it.Budget, it.Ceiling, it.Silence, it.ExpiresAt})
		}),
		accepted("when returned", func(s *scene) body { return extension(returned(s), oneMore) }, is(record.StatusStaged, record.Nacked), func(s *scene) { s.Zero(s.Item().NotBefore) }),
		accepted("when claimed", func(s *scene) body { return extension(s.Stage(once).Hold(), record.Extension{TTLMS: 1}) }, is(record.StatusClaimed, "")),
		accepted("the ttl counts from now once expired", func(s *scene) body { return extension(s.Stage().Wait(2*day), record.Extension{TTLMS: 1}) }, func(s *scene) {
			s.Equal(s.Now+1, s.Item().ExpiresAt)
		}),
		refused("and leave no attempt", fault.NotActionable, "no attempts left", func(s *scene) body { return extension(returned(s), record.Extension{TTLMS: 1}) }),
		refused("over a lapse", fault.NotActionable, "no record says so", func(s *scene) body { return extension(s.Stage().Hold().Wait(minute), oneMore) }),
		refusedIfNew("after a step back from the expiry", fault.NotActionable, "no ttl left", func(s *scene) body { return extension(s.Stage().StepBackFrom(day), oneMore) }),
		refused("extend when acked", fault.NotActionable, "is acked", func(s *scene) body { return extension(s.Then(s.Stage().Hold().Ack()), oneMore) }),
		refused("extend for a revoked signer", fault.NotActionable, "is revoked", func(s *scene) body { return extension(s.Stage().RevokeSigner(), oneMore) }),
		refused("extend and leave expired", fault.NotActionable, "no ttl left", func(s *scene) body { return extension(s.Stage().Wait(day), oneMore) }),
		refused("extend by nothing", fault.OutOfRange, "must add", extend(record.Extension{})),
		refused("extend by less", fault.OutOfRange, "take from none", extend(record.Extension{Attempts: 1, TTLMS: -1})),
		refused("extend no budget", fault.NotActionable, "no budget", extend(record.Extension{Budget: 1})),
		refused("ceiling over 30m", fault.OutOfRange, "30m is the most", extend(record.Extension{CeilingMS: 1})),
		refused("silence over 30m", fault.OutOfRange, "silence of over", extend(record.Extension{SilenceMS: 25*minute + 1})),
		refused("over 50 attempts", fault.OutOfRange, "over 50 attempts", extend(record.Extension{Attempts: 46})),
		refused("budget past 2^53", fault.OutOfRange, "past 2^53", extend(record.Extension{Budget: canon.MaxInt}, budgeted)),
	)
}
