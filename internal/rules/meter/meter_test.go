package meter_test

import (
	"strconv"
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
)

// A token costs 2 micro-dollars in, 1 from the cache, 4 into it, and 10 out.
var rates = &guard.Rates{Input: 2 * guard.Dollar, CacheRead: guard.Dollar, CacheWrite: 4 * guard.Dollar, Output: 10 * guard.Dollar}

// start opens a run that may call models, on a new directive with the budget.
func start(s *scene, budget int64, unit string) *scene {
	s.Stage(ruletest.Terms(func(t *directive.Terms) { t.Budget, t.BudgetUnit = budget, unit }))
	return s.Hold(ruletest.Pooled, ruletest.Accepting(budget)).Then(s.Grant(ruletest.Calling))
}

// under returns a setup with such a run, in which the model "m" has a price.
func under(budget int64, unit string, next ruletest.Setup) ruletest.Setup {
	return func(s *scene) body { return next(start(s.Then(record.Price{Model: "m", Rates: rates}), budget, unit)) }
}

func reserve(model string, input, output int64) ruletest.Setup {
	return func(s *scene) body { return s.Reserve(model, input, output) }
}

func settle(s *scene, call int64, used *guard.Tokens) *record.CallSettle {
	return meter.Settle(s, s.Item(), call, used)
}

func today(s *scene) meter.Day { return meter.LoadDay(s, guard.Day(s.Now)) }

func TestPrice(t *testing.T) {
	price := func(model string, input guard.Micros) body {
		return record.Price{Model: model, Rates: &guard.Rates{Input: input}}
	}
	ruletest.Run(t,
		accepted("the name, else the longest pattern", func(s *scene) body {
			s.Then(price("a-1", 1), price("a-1*", 2), price("a*", 3))
			return price("*", 4)
		}, func(s *scene) {
			for model, want := range map[string]guard.Micros{"a-1": 1, "a-10": 2, "a": 3, "a-2": 3, "b": 4} {
				s.Equal(want, meter.RatesOf(s, model).Input, model)
			}
		}),
		accepted("removed", func(s *scene) body { s.Then(price("m", 1)); return record.Price{Model: "m"} }, func(s *scene) { s.Nil(meter.RatesOf(s, "m")) }),
		accepted("free", only(price("m", 0)), func(s *scene) { s.NotNil(meter.RatesOf(s, "m")) }),
		refused("removing none", fault.NotFound, "no price", only(record.Price{Model: "m"})),
		refused("negative", fault.OutOfRange, "$0 to", only(price("m", -1))),
		refused("too dear", fault.OutOfRange, "$0 to", only(price("m", guard.MaxRate+1))),
		refused("a star inside", fault.OutOfRange, "only at the end", only(price("a*b", 1))),
		refused("a space", fault.OutOfRange, "visible ASCII", only(price("a b", 1))),
	)
}

func TestAStoreHasAThousandPrices(t *testing.T) {
	s := ruletest.New(t)
	price := func(n int) body { return record.Price{Model: strconv.Itoa(n), Rates: rates} }
	for n := range 1000 {
		s.Then(price(n))
	}
	s.Len(meter.Prices(s.Then(price(7))), 1000)
	s.ErrorContains(s.Try(price(1000)), "1000 prices")
}

func TestReserve(t *testing.T) {
	ruletest.Run(t,
		accepted("all of a budget in tokens", under(100, "tokens", reserve("m", 60, 40)), func(s *scene) {
			s.Equal(record.Usage{Calls: 1, InputTokens: 60, OutputTokens: 40, Cost: 640, AtReserve: 1}, s.Item().Run.Usage)
			s.Equal([]any{int64(100), meter.Day{Tokens: 100, Cost: 640}}, []any{s.Item().Spent(), today(s)})
		}),
		refused("a token more", fault.OverBudget, "budget of 100 tokens", under(100, "tokens", reserve("m", 60, 41))),
		refused("beside an open reserve", fault.OverBudget, "51 are used", under(100, "tokens", func(s *scene) body {
			return s.Then(s.Reserve("m", 50, 1)).Reserve("m", 25, 25)
		})),
		accepted("all of a cent", under(1, "cents", reserve("m", 1000, 600)), func(s *scene) { s.EqualValues(1, s.Item().Spent()) }),
		refused("more than a cent", fault.OverBudget, "budget of $0.01", under(1, "cents", reserve("m", 1001, 600))),
		refused("unpriced, under cents", fault.Unpriced, `"other" has no price`, under(1, "cents", reserve("other", 1, 1))),
		accepted("unpriced, under tokens", under(9, "tokens", reserve("other", 1, 1)), func(s *scene) { s.EqualValues(1, s.Item().Run.Usage.Unpriced) }),
		accepted("under a budget of the hand's own", under(1, "steps", reserve("m", 50, 50)), func(s *scene) { s.Zero(s.Item().Spent()) }),
		accepted("under none", under(0, "", reserve("m", guard.MaxTokens, guard.MaxTokens))),
		refused("too many tokens", fault.OutOfRange, "of each sort", under(0, "", reserve("m", guard.MaxTokens+1, 0))),
		refused("negative", fault.OutOfRange, "of each sort", under(0, "", reserve("m", 5, -5))),
		refused("a false total", fault.Conflict, "misstates", under(9, "tokens", func(s *scene) body {
			return ruletest.Edited(*s.Reserve("m", 1, 1), func(r *record.CallReserve) { r.Total.Cost-- })
		})),
		refused("with no API", fault.NotActionable, "names an API", func(s *scene) body {
			return s.Stage().Hold(ruletest.Pooled).Then(s.Grant()).Reserve("m", 1, 1)
		}),
		refused("after the lease", fault.NotActionable, "is staged", under(9, "tokens", func(s *scene) body {
			r := s.Reserve("m", 1, 1)
			s.Wait(ruletest.Minute)
			return r
		})),
	)
}

func TestSettle(t *testing.T) {
	with := func(used *guard.Tokens) ruletest.Setup {
		return under(100, "tokens", func(s *scene) body { return settle(s.Then(s.Reserve("m", 60, 40)), s.Seq, used) })
	}
	ruletest.Run(t,
		accepted("each sort at its rate", with(&guard.Tokens{Input: 10, CacheRead: 30, CacheWrite: 20, Output: 5}), func(s *scene) {
			s.Equal(record.Usage{Calls: 1, InputTokens: 60, OutputTokens: 5, Cost: 20 + 30 + 80 + 50}, s.Item().Run.Usage)
			s.Equal(meter.Day{Tokens: 65, Cost: 180}, today(s))
			s.Nil(settle(s, s.Seq-1, nil), "it is settled once")
		}),
		accepted("not billed", with(new(guard.Tokens)), func(s *scene) { s.Equal(record.Usage{Calls: 1}, s.Item().Run.Usage) }),
		accepted("usage that never arrived", with(nil), func(s *scene) { s.Equal([]int64{100, 1}, []int64{s.Item().Spent(), s.Item().Run.Usage.AtReserve}) }),
		accepted("an estimate that was too low", with(&guard.Tokens{Input: 90, Output: 40}), func(s *scene) {
			s.Equal([]int64{130, 30}, []int64{s.Item().Spent(), s.Item().Run.Usage.Overshoot})
			s.ErrorContains(s.Try(s.Reserve("m", 0, 0)), "130 are used")
		}),
		accepted("at the price and on the day of the reserve", func(s *scene) body {
			start(s.Wait(15*60*ruletest.Minute-1).Then(record.Price{Model: "m", Rates: rates}), 0, "")
			call := s.Then(s.Reserve("m", 60, 40)).Seq
			return settle(s.Wait(1).Then(record.Price{Model: "m"}), call, &guard.Tokens{Output: 1})
		}, func(s *scene) {
			s.Zero(today(s))
			s.Equal(meter.Day{Tokens: 1, Cost: 10}, today(s.Wait(-1)))
		}),
		refused("a refund", fault.OutOfRange, "of each sort", with(&guard.Tokens{Output: -1})),
		refused("twice", fault.NotActionable, "no call at seq", under(0, "", func(s *scene) body {
			again := settle(s.Then(s.Reserve("m", 1, 1)), s.Seq, nil)
			s.Then(again)
			return again
		})),
		refused("another run's call", fault.NotActionable, "no call at seq", under(0, "", func(s *scene) body {
			theirs := settle(s.Then(s.Reserve("m", 1, 1)), s.Seq, new(guard.Tokens))
			theirs.Ref = start(s, 0, "").Ref()
			return theirs
		})),
	)
}

func TestACallThatIsNeverSettledCountsAtItsReserve(t *testing.T) {
	s := start(ruletest.New(t), 100, "tokens")
	s.Then(s.Reserve("m", 30, 40)).Wait(ruletest.Minute).Then(s.Item().Lapse())
	s.Equal([]any{int64(70), int64(70)}, []any{s.Item().Spent(), today(s).Tokens})
	s.ErrorContains(s.Try(s.Claim(ruletest.Pooled, ruletest.Accepting(31))), "30 of the budget is left")
}

func TestDailyCaps(t *testing.T) {
	// Another run has reserved 100 tokens, for 640 micro-dollars.
	second := func(key, value string, next ruletest.Setup) ruletest.Setup {
		return under(0, "", func(s *scene) body { return next(start(s.Then(s.Reserve("m", 60, 40)).Set(key, value), 0, "")) })
	}
	ruletest.Run(t,
		accepted("the last tokens", second("hands.daily_tokens", "110", reserve("m", 5, 5))),
		refused("a token more", fault.OverCeiling, "daily cap of 110 tokens", second("hands.daily_tokens", "110", reserve("m", 5, 6))),
		accepted("the last money", second("hands.daily_cap", "0.00071", reserve("m", 5, 5))),
		refused("more money", fault.OverCeiling, "daily cap of $0.00071", second("hands.daily_cap", "0.00071", reserve("m", 6, 5))),
		refused("a cap of nothing", fault.OverCeiling, "daily cap", second("hands.daily_tokens", "0", reserve("m", 0, 1))),
		refused("unpriced", fault.Unpriced, "daily cap", second("hands.daily_cap", "9", reserve("other", 1, 1))),
		accepted("the next day", second("hands.daily_tokens", "110", func(s *scene) body { return start(s.Wait(ruletest.Day), 0, "").Reserve("m", 55, 55) })),
	)
}

func TestAHandsWordDoesNotMoveAMeteredTotal(t *testing.T) {
	stop := func(with record.Stop) ruletest.Setup {
		return func(s *scene) body {
			with.Ref, with.Cause, with.Reason = s.Ref(), record.Budget, "it does not fit"
			return with
		}
	}
	say := func(s *scene) body { return record.Say{Ref: s.Ref(), Spent: 3} }
	is := func(want record.Status) func(*scene) { return func(s *scene) { s.Equal(want, s.Item().Status) } }
	ruletest.Run(t,
		refused("a say", fault.Conflict, "is metered", under(9, "tokens", say)),
		accepted("a say in another unit", under(9, "steps", say), func(s *scene) { s.EqualValues(3, s.Then(s.Reserve("m", 9, 9)).Item().Spent()) }),
		refused("a stop that says what was spent", fault.Conflict, "is metered", under(9, "tokens", stop(record.Stop{Spent: 10}))),
		accepted("a stop before the budget is passed", under(9, "tokens", stop(record.Stop{})), is(record.StatusReturned)),
		accepted("a stop for the daily cap", under(9, "tokens", stop(record.Stop{DailyCap: true, DelayMS: ruletest.Day})), is(record.StatusStaged), func(s *scene) {
			s.Then(record.Extend{Ref: s.Ref(), Extension: record.Extension{Attempts: 1}}).Hold(ruletest.Pooled, ruletest.Accepting(9))
		}),
		refused("the daily cap, with no API", fault.OutOfRange, "model call", func(s *scene) body { return stop(record.Stop{DailyCap: true})(s.Stage().Hold()) }),
	)
}
