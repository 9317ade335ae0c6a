package hands_test

import (
	"testing"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

const (
	minute = ruletest.Minute
)

var (
	refused   = ruletest.Refused
	accepted  = ruletest.Accepted
	only      = ruletest.Only
	text      = ruletest.Text
	pooled    = ruletest.Pooled
	budgeted  = ruletest.Budgeted
	accepting = ruletest.Accepting
)

// running returns a setup with a pool hand's run that accepted 5 of a budget of 10, and has every verb.
func running(next ruletest.Setup) ruletest.Setup {
	return func(s *scene) body {
		return next(s.Stage(budgeted, ruletest.Granting(fence.AllowedActions()...)).Hold(pooled, accepting(5)))
	}
}

// nth returns a setup whose record is the nth of its sort in a run.
func nth(n int, next ruletest.Setup) ruletest.Setup {
	return running(func(s *scene) body { return next(s.Repeat(n-1, next)) })
}

func say(with record.Say) ruletest.Setup {
	return func(s *scene) body { with.Ref = s.Ref(); return with }
}

func accept(amount int64) ruletest.Setup {
	return func(s *scene) body { return record.Accept{Ref: s.Ref(), Amount: amount} }
}

func TestSayAndAccept(t *testing.T) {
	ruletest.Run(t,
		accepted("each limit", running(say(record.Say{Spent: 5, QuietForMS: 30 * minute, Text: text(record.MaxReason)})), func(s *scene) { s.EqualValues(5, s.Item().Spent()) }),
		accepted("a total never goes down", running(func(s *scene) body { return say(record.Say{Spent: 1})(s.Repeat(1, say(record.Say{Spent: 3}))) }), func(s *scene) { s.EqualValues(3, s.Item().Spent()) }),
		refused("overspent", fault.OverBudget, "past the 5 accepted", running(say(record.Say{Spent: 6}))),
		refused("negative total", fault.OutOfRange, "total spent", running(say(record.Say{Spent: -1}))),
		refused("total past 2^53", fault.OutOfRange, "total spent", running(say(record.Say{Spent: canon.MaxInt + 1}))),
		refused("longer silence", fault.OutOfRange, "30m at most", running(say(record.Say{QuietForMS: 30*minute + 1}))),
		refused("longer text", fault.TooLarge, "the text", running(say(record.Say{Text: text(record.MaxReason + 1)}))),
		refused("after the lease", fault.NotActionable, "is staged", running(func(s *scene) body { return record.Say{Ref: s.Wait(minute).Ref()} })),
		accepted("the 1000th say", nth(1000, say(record.Say{}))),
		refused("the 1001st say", fault.TooLarge, "1000 says", nth(1001, say(record.Say{}))),
		refused("an accept after 1000 says", fault.TooLarge, "1000 says", running(func(s *scene) body { return accept(1)(s.Repeat(1000, say(record.Say{}))) })),

		accepted("the rest of the budget", running(accept(5)), func(s *scene) { s.EqualValues(10, s.Item().Run.Accepted) }),
		refused("more than the rest", fault.OverBudget, "5 is left", running(accept(6))),
		refused("what an earlier run spent", fault.OverBudget, "2 is left", running(func(s *scene) body {
			return accept(3)(s.Then(record.Say{Ref: s.Ref(), Spent: 3}).Then(s.Nack(0)).Hold(accepting(5)))
		})),
		refused("nothing", fault.OutOfRange, "the amount", running(accept(0))),
		refused("with no limit", fault.NotActionable, "no limit", func(s *scene) body { return accept(1)(s.Stage().Hold()) }),
	)
}

func attach(s *scene) body {
	return record.Attach{Ref: s.Ref(), Artifact: record.Artifact{Name: "a", File: record.File{Size: s.Seq + 1}}}
}

func notify(s *scene) body   { return record.Notify{Ref: s.Ref(), Text: "hello"} }
func review(s *scene) body   { return record.Review{Ref: s.Ref(), Text: "hello"} }
func escalate(s *scene) body { return record.Escalate{Ref: s.Ref(), Text: "hello"} }

func granted(verb fence.Action, next ruletest.Setup) ruletest.Setup {
	return func(s *scene) body { return next(s.Stage(ruletest.Granting(verb)).Hold()) }
}

func TestArtifactsAndMessages(t *testing.T) {
	ruletest.Run(t,
		accepted("the 100th attach replaces the others", nth(100, attach), func(s *scene) {
			s.Equal([]record.Artifact{{Name: "a", File: record.File{Size: s.Seq}}}, s.Item().Run.Artifacts)
			s.Error(hands.MayAttach(*s.Item()))
		}),
		refused("the 101st attach", fault.TooLarge, "100 artifacts", nth(101, attach)),
		refused("attach without its verb", fault.DisallowedVerb, "report", granted(fence.Read, attach)),
		refused("attach with no name", fault.OutOfRange, "artifact's name", only(record.Attach{})),

		accepted("notify", granted(fence.Notify, notify), func(s *scene) { s.NoError(hands.MayNote(s.Item().Run)) }),
		accepted("review", granted(fence.Review, review)),
		accepted("escalate", granted(fence.Escalate, escalate)),
		refused("notify without its verb", fault.DisallowedVerb, "notify", granted(fence.Review, notify)),
		refused("review without its verb", fault.DisallowedVerb, "review", granted(fence.Escalate, review)),
		refused("escalate without its verb", fault.DisallowedVerb, "escalate", granted(fence.Notify, escalate)),
		refused("a blank message", fault.OutOfRange, "is blank", only(record.Notify{Text: " "})),
		accepted("the 100th message", nth(100, notify), func(s *scene) { s.Error(hands.MayNote(s.Item().Run)) }),
		refused("the 101st message", fault.TooLarge, "100 messages", nth(101, notify)),
	)
}

func output(with record.Output) ruletest.Setup {
	return func(s *scene) body { with.Ref, with.Attempt = s.Ref(), 1; return with }
}

func TestOutput(t *testing.T) {
	work := output(record.Output{Work: &record.Account{Report: "so far"}})
	ruletest.Run(t,
		accepted("the most", running(output(record.Output{Log: &record.File{Size: record.MaxOutput}})), func(s *scene) {
			s.Equal([]int64{s.Seq, 0}, []int64{s.Item().Run.OutputSeq, s.Item().AccountSeq})
		}),
		refused("more", fault.TooLarge, "16 MiB", running(output(record.Output{Log: &record.File{Size: record.MaxOutput + 1}}))),
		accepted("work after a nack", running(func(s *scene) body { return work(s.Then(s.Nack(0))) }), func(s *scene) { s.Equal(s.Seq, s.Item().AccountSeq) }),
		accepted("work does not replace a delivery", running(func(s *scene) body { return work(s.Then(s.Ack())) }), func(s *scene) { s.Equal(s.Seq-1, s.Item().AccountSeq) }),
		refused("twice", fault.NotActionable, "output already", nth(2, work)),
		refused("of a free hand", fault.NotActionable, "a free hand's", granted(fence.Read, work)),
		refused("of no run", fault.NotFound, "no attempt 1", func(s *scene) body { return work(s.Stage()) }),
	)
}
