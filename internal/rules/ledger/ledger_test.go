package ledger_test

import (
	"strconv"
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/ledger"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type scene = ruletest.Scene

const midnight = ruletest.Start + 15*ledger.Hour

var always = table.Span{Until: canon.MaxInt}

func read(s *scene, tenant string, span table.Span) []record.Spending {
	lines, next := ledger.Read(s, tenant, span, nil, 100)
	s.Nil(next)
	return lines
}

func ofTenant(tenant string) ruletest.Edit {
	return func(o *directive.Order, p *fence.Proposal) { o.Tenant, p.Scope.Tenant = tenant, tenant }
}

func TestCallsComeToWhatTheirRunsAndTheDailyCapCount(t *testing.T) {
	s := ruletest.New(t).Then(record.Price{Model: "m", Rates: &guard.Rates{Input: guard.Dollar, Output: 10 * guard.Dollar}})
	s.Now = midnight - ruletest.Second
	s.Stage().Hold(ruletest.Pooled).Then(s.Grant(ruletest.Calling)).Then(s.Reserve("m", 100, 50))
	acrossMidnight := s.Seq
	s.Then(s.Reserve("free?", 7, 3)) // never settled
	s.Wait(2 * ruletest.Second).Then(meter.Settle(s, s.Item(), acrossMidnight, &guard.Tokens{Input: 200, Output: 5}))
	s.Then(s.Reserve("m", 10, 1))
	s.Then(meter.Settle(s, s.Item(), s.Seq, nil), s.Nack(ruletest.Day)) // the provider never said
	runs := s.Item().Run.Usage
	s.Stage(ofTenant("beta")).Hold(ruletest.Pooled).Then(s.Grant(ruletest.Calling)).Then(s.Reserve("m", 1, 1))
	runs = runs.Plus(s.Item().Run.Usage)

	line := func(day, tenant, model string, u record.Usage) record.Spending {
		return record.Spending{Day: day, Tenant: tenant, Source: record.ByHands, Model: model, Usage: u}
	}
	want := []record.Spending{
		line("2027-01-03", "acme", "m", record.Usage{Calls: 1, InputTokens: 10, OutputTokens: 1, Cost: 20, AtReserve: 1}),
		line("2027-01-03", "beta", "m", record.Usage{Calls: 1, InputTokens: 1, OutputTokens: 1, Cost: 11, AtReserve: 1}),
		line("2027-01-02", "acme", "free?", record.Usage{Calls: 1, InputTokens: 7, OutputTokens: 3, Unpriced: 1, AtReserve: 1}),
		line("2027-01-02", "acme", "m", record.Usage{Calls: 1, InputTokens: 200, OutputTokens: 5, Cost: 250, Overshoot: 55}),
	}
	s.Equal(want, read(s, "", always))
	s.Equal(want[1:2], read(s, "beta", always))

	var all record.Usage
	for _, start := range []int64{midnight - ruletest.Day, midnight} {
		var day record.Usage
		for _, line := range read(s, "", table.Span{From: start, Until: start + ruletest.Day}) {
			day = day.Plus(line.Usage)
		}
		s.Equal(meter.Day{Tokens: day.Tokens(), Cost: day.Cost}, meter.LoadDay(s, guard.Day(start)))
		all = all.Plus(day)
	}
	s.Equal(runs, all)
}

func TestAHandsWordIsBookedOnceInItsOwnUnit(t *testing.T) {
	s := ruletest.New(t)
	say := func(total int64) { s.Then(record.Say{Ref: s.Ref(), Spent: total}) }
	s.Stage(ruletest.Terms(func(t *directive.Terms) { t.Budget, t.BudgetUnit = 10, "cents" })).Hold(ruletest.Accepting(10))
	say(4)
	say(2)
	say(6)
	s.Then(record.Stop{Ref: s.Ref(), Cause: record.Budget, Reason: "over", Spent: 15})
	for range 2 {
		s.Stage().Hold()
		say(canon.MaxInt)
	}
	s.Equal([]record.Spending{
		{Day: "2027-01-02", Tenant: "acme", Source: record.BySaying, Said: canon.MaxInt},
		{Day: "2027-01-02", Tenant: "acme", Source: record.BySaying, Said: 15, Unit: "cents"},
	}, read(s, "", always))
}

func TestAPeriodTakesItsHoursAndAPageItsLines(t *testing.T) {
	s := ruletest.New(t)
	for hour := range int64(72) {
		for model := range 3 {
			ledger.Book(s, midnight+hour*ledger.Hour, record.Spending{Tenant: "acme", Source: record.ByHands, Model: strconv.Itoa(model), Usage: record.Usage{Calls: 1}})
		}
	}
	var calls []int64
	for from, more := []byte(nil), true; more; more = from != nil {
		var lines []record.Spending
		lines, from = ledger.Read(s, "acme", table.Span{From: midnight + 20*ledger.Hour, Until: midnight + 31*ledger.Hour}, from, 2)
		s.Len(lines, 2)
		for _, line := range lines {
			calls = append(calls, line.Calls)
		}
	}
	s.Equal([]int64{7, 7, 7, 4, 4, 4}, calls)
}
