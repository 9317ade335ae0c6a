package outbox_test

import (
	"math"
	"slices"
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

const all = math.MaxInt

func topic(name string) ruletest.Edit {
	return ruletest.Terms(func(t *directive.Terms) { t.Topic = name })
}

func priority(n int64) ruletest.Edit {
	return ruletest.Terms(func(t *directive.Terms) { t.Priority = n })
}

func tenant(name string) ruletest.Edit {
	return func(o *directive.Order, p *fence.Proposal) { o.Tenant, p.Scope.Tenant = name, name }
}

func list(s *scene, topic string, statuses ...record.Status) []int64 {
	s.True(outbox.RefreshViews(s, s.Now, all))
	return outbox.List(s, outbox.Filter{Tenant: "acme", Topic: topic, Statuses: statuses}, all, all, s.Now)
}

func counts(s *scene) (c record.Counts) {
	s.True(outbox.RefreshViews(s, s.Now, all))
	outbox.Count(s, "acme", s.Now, &c)
	return c
}

func nextForPool(s *scene) []int64 {
	return outbox.NextForPool(s, outbox.Search{Tenant: "acme", Topic: directive.DefaultTopic}, directive.Lanes(), s.Now)
}

func upcoming(s *scene, topic string, within int64) bool {
	return outbox.HasUpcoming(s, outbox.Search{Tenant: "acme", Topic: topic}, directive.External, s.Now, s.Now+within)
}

func TestTheViewsFollowTheClockBothWays(t *testing.T) {
	s := ruletest.New(t)
	other := s.Stage(topic("other")).Seq
	claimed := s.Stage().Seq
	s.Hold()
	s.Equal([]int64{other}, list(s, "", record.StatusStaged))
	s.Empty(list(s, directive.DefaultTopic, record.StatusStaged))
	s.Equal([]outbox.Item{*s.Item()}, slices.Collect(outbox.Claimed(s, s.Now)))
	s.Equal(start+10*second, outbox.NextChange(s, s.Now))

	s.Equal([]int64{claimed, other}, list(s.Wait(10*second), "", record.StatusStaged))
	s.Equal([]body{s.Item().Lapse()}, outbox.Lapses(s, s.Now, all))
	s.Equal([]int64{claimed, other}, list(s.Wait(day), "", record.StatusExpired))
	s.Equal(record.Counts{Expired: 2}, counts(s))

	s.Equal(record.Counts{Staged: 1, Claimed: 1}, counts(s.Wait(-day-1)), "no record made any of it final")
	s.Empty(outbox.Lapses(s, s.Now, all))
	s.Equal(record.Counts{Staged: 2}, counts(s.Wait(-2*minute)), "a long step back ends a lease")
}

func TestAnExpiryOutlastsAStepBack(t *testing.T) {
	s := ruletest.New(t).Stage().Stage().StepBackFrom(day)
	s.False(outbox.RefreshViews(s, s.Now, 1))
	s.Equal(record.Counts{Expired: 2}, counts(s))
	s.Equal(record.Counts{Expired: 2, Staged: 1}, counts(s.Stage()))
}

func TestClaimsGoByPriorityAndThenByAge(t *testing.T) {
	s := ruletest.New(t)
	first := s.Stage(internal).Seq
	later := s.Stage().Seq
	urgent := s.Stage(priority(1)).Seq
	step := s.Stage(queued, priority(2)).Seq
	s.Equal([]int64{urgent, first, later}, outbox.NextForFree(s, outbox.Search{Tenant: "acme", Topic: directive.DefaultTopic}, all, s.Now))
	s.Equal([]int64{step}, nextForPool(s))
	s.Equal([]int64{first}, nextForPool(s.Set("lane.external", "0")))
	s.False(upcoming(s, directive.DefaultTopic, 0))
}

func TestAQueueRunsItsStepsInOneSlot(t *testing.T) {
	s := ruletest.New(t).Set("lane.external", "1").Stage(queued).Hold(pooled)
	head, slot := s.ID, outbox.Slot{Tenant: "acme", Queue: "q"}
	s.False(upcoming(s, directive.DefaultTopic, 0))
	for range 70 { // more than one stride of the search for a later step
		s.Stage(queued)
	}
	next := s.Seq - 69
	s.Stage(queued, topic("last"))
	s.True(upcoming(s, directive.DefaultTopic, 0))
	s.True(upcoming(s, "last", 0))
	s.False(upcoming(s, "none", 0))
	s.Empty(nextForPool(s))

	s.ID = head
	s.Equal([]int64{next}, nextForPool(s.Then(s.Ack())))
	s.Equal([]outbox.Queue{{Name: "q", Lane: directive.External, Steps: 72, Done: 1}}, outbox.Queues(s, "acme", "", 1))
	s.Empty(outbox.Queues(s, "acme", "q", 1))
	s.True(slot.Taken(s, directive.External, s.Now))
	s.Equal(start+day, outbox.NextChange(s, s.Now))
	s.False(slot.Taken(s, directive.External, start+day))
}

func TestADelayIsUpcoming(t *testing.T) {
	s := ruletest.New(t).Stage().Hold()
	s.Then(s.Nack(minute))
	s.Equal(start+minute, outbox.NextChange(s, s.Now))
	s.False(upcoming(s, directive.DefaultTopic, minute-1))
	s.True(upcoming(s, directive.DefaultTopic, minute))
}

func TestARevocationCancelsWhatWaits(t *testing.T) {
	s := ruletest.New(t).Stage().Stage().Stage().Hold().RevokeSigner()
	s.EqualValues(2, outbox.WaitingAtRevocation(s, ruletest.KeyID(s.Signer)))
	s.Equal(record.Counts{Cancelled: 1, Staged: 1, Claimed: 1}, counts(s.Then(outbox.Cancellations(s, s.Now, 1)...)))
	s.Equal(record.Counts{Cancelled: 2, Claimed: 1}, counts(s.Then(outbox.Cancellations(s, s.Now, all)...)))
	s.Empty(outbox.Cancellations(s, s.Now, all))
}

func TestADirectivesRecordsAndRuns(t *testing.T) {
	s := ruletest.New(t).Stage()
	seq := s.Seq
	s.Then(s.Hold().Nack(0)).Set("lane.internal", "1").Hold()
	s.Equal([]int64{seq, seq + 1, seq + 2, seq + 4}, slices.Collect(outbox.Records(s, seq, 0)))
	s.Equal(seq+2, outbox.RecordBefore(s, seq, seq+4))
	s.Equal([]outbox.RunRef{{Seq: seq, Attempt: 2}, {Seq: seq, Attempt: 1}}, outbox.Runs(s, "acme", all, all))
	s.Equal([]outbox.RunRef{{Seq: seq, Attempt: 1}}, outbox.Runs(s, "acme", seq+4, all))
}

func TestTenantsAndPrefixes(t *testing.T) {
	s := ruletest.New(t).Stage().Stage().Stage().Stage(tenant("globex"))
	s.Equal([]string{"acme", "globex"}, outbox.Tenants(s))
	s.Equal([]string{"globex"}, outbox.TenantsAfter(s, "acme", 1))
	id, found := s.ID.String(), []outbox.Item{*s.Item()}
	for _, digits := range []string{id, id[:7], id[:8]} {
		for _, records := range []int64{s.Seq, all} { // in a long chain, the tenant's own list is read
			s.Equal(found, outbox.Matching(s, "", digits, records, s.Now))
			s.Equal(found, outbox.Matching(s, "globex", digits, records, s.Now))
			s.Empty(outbox.Matching(s, "acme", digits, records, s.Now))
		}
	}
	s.Len(outbox.Matching(s, "", "", s.Seq, s.Now), 2)
	s.Empty(outbox.Matching(s, "", "no hex", s.Seq, s.Now))
}
