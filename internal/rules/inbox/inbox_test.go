package inbox_test

import (
	"math"
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

var (
	everything = inbox.Filter{Concerns: record.Concerns()}
	talkative  = ruletest.Granting(fence.Read, fence.Notify, fence.Escalate)
	oneAttempt = ruletest.Terms(func(t *directive.Terms) { t.MaxAttempts = 1 })
	queued     = ruletest.Terms(func(t *directive.Terms) { t.Queue = "nightly" })
	probe      = record.Sentinel{Name: "probe", Tenant: "acme", Command: []string{"true"}, EveryMS: ruletest.Second, TimeoutMS: ruletest.Second}
	fails      = record.Health{Sentinel: "probe", Failure: "exit status 2"}
)

func notify(s *ruletest.Scene) record.Body { return record.Notify{Ref: s.Ref(), Text: "look"} }

func notified(s *ruletest.Scene) int64 { return s.Stage(talkative).Hold().Repeat(1, notify).Seq }

func done(ids ...int64) record.Done { return record.Done{Items: ids} }

// open returns the inbox as a reader sees it, and holds the counts and the news to it.
func open(s *ruletest.Scene) (items []inbox.Item) {
	outbox.RefreshViews(s, s.Now, math.MaxInt)
	var counts record.InboxCounts
	ids := inbox.List(s, everything, inbox.Item{}, math.MaxInt)
	for _, id := range ids {
		items = append(items, inbox.Find(s, id))
		*counts.Of(inbox.Find(s, id).Concern)++
	}
	s.Equal(counts, inbox.Count(s, everything))
	s.ElementsMatch(ids, news(s, inbox.Mark{}))
	return items
}

// news reads one item at a time.
func news(s *ruletest.Scene, from inbox.Mark) (all []int64) {
	outbox.RefreshViews(s, s.Now, math.MaxInt)
	for {
		ids, reached := inbox.News(s, everything, from, now(s), 1)
		if len(ids) == 0 {
			return all
		}
		all, from = append(all, ids...), reached
	}
}

func now(s *ruletest.Scene) inbox.Mark { return inbox.End(s.Seq+1, s.Now) }

func holds(concerns ...record.Concern) func(*ruletest.Scene) {
	return func(s *ruletest.Scene) {
		if !s.HasViews() {
			return
		}
		var found []record.Concern
		for _, it := range open(s) {
			found = append(found, it.Concern)
		}
		s.Equal(concerns, found)
	}
}

func TestDone(t *testing.T) {
	t.Parallel()
	ruletest.Run(t,
		ruletest.Accepted("an open item", func(s *ruletest.Scene) record.Body { return done(notified(s)) }, holds()),
		ruletest.Accepted("one of two", func(s *ruletest.Scene) record.Body { notified(s); return done(notified(s)) }, holds(record.ConcernNotify)),
		ruletest.RefusedIfNew("a record that is no item", fault.NotFound, "no item 2", ruletest.Only(done(2))),
		ruletest.RefusedIfNew("twice", fault.NotFound, "no item", func(s *ruletest.Scene) record.Body { id := notified(s); s.Then(done(id)); return done(id) }),
		ruletest.Refused("an item yet to come", fault.NotFound, "no item 4", ruletest.Only(done(4))),
		ruletest.Refused("no item", fault.OutOfRange, "1 to 1000", ruletest.Only(done())),
		ruletest.Refused("too many", fault.OutOfRange, "1 to 1000", ruletest.Only(done(make([]int64, 1001)...))),
		ruletest.Refused("out of order", fault.OutOfRange, "ascend", ruletest.Only(done(3, 2))),
		ruletest.Refused("a long note", fault.TooLarge, "the note", ruletest.Only(record.Done{Items: []int64{2}, Note: ruletest.Text(record.MaxReason + 1)})),
	)
}

func TestHealth(t *testing.T) {
	t.Parallel()
	after := func(last record.Body, before ...record.Body) ruletest.Setup {
		return func(s *ruletest.Scene) record.Body { s.Then(probe).Then(before...); return last }
	}
	well, unload := record.Health{Sentinel: "probe"}, record.Unload{Name: "probe"}
	ruletest.Run(t,
		ruletest.Accepted("it fails", after(fails), holds(record.ConcernSentinel)),
		ruletest.Accepted("it is well again", after(well, fails), holds()),
		ruletest.Accepted("it is removed", after(unload, fails), holds()),
		ruletest.Accepted("its successor fails too", after(fails, fails, unload, probe), holds(record.ConcernSentinel)),
		ruletest.Refused("it still fails", fault.Conflict, "has not changed", after(fails, fails)),
		ruletest.Refused("it is still well", fault.Conflict, "has not changed", after(well)),
		ruletest.Refused("it is not loaded", fault.NotFound, "no sentinel", ruletest.Only(fails)),
	)
}

func TestALapseIsOneItemWhetherOrNotARecordNotesIt(t *testing.T) {
	t.Parallel()
	reader, replay := ruletest.New(t), ruletest.New(t)
	before := now(reader.Stage(oneAttempt).Hold())
	seen := open(reader.Wait(ruletest.Minute))
	reader.Equal([]int64{seen[0].ID}, news(reader, before))
	before = now(reader)
	reader.Equal(seen, open(reader.Then(reader.Item().Lapse())))
	reader.Empty(news(reader, before))

	replay.Stage(oneAttempt).Hold().Wait(ruletest.Minute)
	replay.Equal(seen, open(replay.Then(replay.Item().Lapse())))
}

func TestTheSameThingAgainIsANewItem(t *testing.T) {
	t.Parallel()
	s := ruletest.New(t).Stage(oneAttempt).Hold()
	first := open(s.Then(s.Nack(0)))[0]
	s.Then(done(first.ID), record.Extend{Ref: s.Ref(), Extension: record.Extension{Attempts: 1}}).Hold()
	s.Greater(open(s.Then(s.Nack(0)))[0].ID, first.ID)
	holds()(s.Then(record.Cancel{Ref: s.Ref()}))
}

func TestAQueueStopsWhenItsHeadExpires(t *testing.T) {
	t.Parallel()
	s := ruletest.New(t).Stage(queued)
	head := s.ID
	ttl := s.Stage(queued).Item().ExpiresAt - s.Now
	holds()(s.Wait(ttl - 1))
	s.Equal(s.Now+1, outbox.NextChange(s, s.Now), "a follower is woken")
	holds(record.ConcernQueue)(s.Wait(1))
	holds()(s.Wait(-1))
	first := open(s.Wait(ruletest.Minute))[0]

	// The second step expired long ago, but it is news that the queue stops there.
	before := now(s)
	s.ID = head
	second := open(s.Then(record.Cancel{Ref: s.Ref()}))[0]
	s.NotEqual(first.Directive, second.Directive)
	s.Equal([]int64{second.ID}, news(s, before))
	holds(record.ConcernQueue)(s.Wait(-2 * ruletest.Minute))
}

func TestABriefListPassesOverAFloodAndPagesMissNothing(t *testing.T) {
	t.Parallel()
	s := ruletest.New(t)
	quiet := notified(s)
	last := s.Stage(talkative).Hold().Repeat(99, notify).Seq
	s.Then(record.Escalate{Ref: s.Ref(), Text: "help"})
	s.Equal([]int64{s.Seq, last, last - 1, last - 2, quiet}, inbox.Brief(s, everything, 10, 3))
	s.Equal([]int64{s.Seq, last, last - 1}, inbox.Brief(s, everything, 2, 3))

	var paged []inbox.Item
	for after := (inbox.Item{}); ; after = paged[len(paged)-1] {
		ids := inbox.List(s, everything, after, 7)
		if len(ids) == 0 {
			break
		}
		for _, id := range ids {
			paged = append(paged, inbox.Find(s, id))
		}
	}
	s.Len(paged, 101)
	s.Equal(open(s), paged)
}
