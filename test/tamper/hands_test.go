package tamper_test

import (
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

var hundredTokens = terms(func(t *directive.Terms) { t.Budget, t.BudgetUnit = 100, "tokens" })

func (s *scene) grant(net bool) body {
	return record.Granted{Ref: s.ref(), Grant: record.Grant{Program: "/bin/agent", Level: record.Landlock, API: []string{"openai"}, Net: net}}
}

// calling opens a run on a new directive, whose hand may call models for 100 tokens.
func (s *scene) calling() *scene {
	s.stage(hundredTokens).hold(pooled, func(c *record.Claim) { c.Accepted = 100 })
	return s.then(s.grant(false))
}

// firstCall returns the reserve of a run's first call, for a model that has no price.
func (s *scene) firstCall(tokens int64) body {
	total := record.Usage{Calls: 1, OutputTokens: tokens, Unpriced: 1, AtReserve: 1}
	return record.CallReserve{Ref: s.ref(), Model: "m", Output: tokens, Total: total}
}

var handBreaches = []breach{
	{"network under a confined claim", "the claim says confined", func(s *scene) body { return s.stage().hold(pooled).grant(true) }},
	{"statement that leaves out the grant", "another grant", func(s *scene) body { return s.calling().signedAck(s.Worker, func(*record.Statement) {}) }},
	{"grant dropped under a statement", "another grant", func(s *scene) body {
		return s.stage().hold(pooled).signedAck(s.Worker, func(w *record.Statement) { w.Grant[0] = 1 })
	}},
	{"release after a call", "has begun", func(s *scene) body { return s.then(s.calling().firstCall(1)).release() }},
	{"price of no model", "the model is", only(record.Price{Model: ""})},
	{"call past the budget", "budget of 100 tokens", func(s *scene) body { return s.calling().firstCall(101) }},
	{"calls of two runs past the daily cap", "daily cap of 150 tokens", func(s *scene) body {
		s.then(record.Config{Key: "hands.daily_tokens", Value: "150"})
		return s.then(s.calling().firstCall(100)).calling().firstCall(51)
	}},
	{"unpriced call under the daily cap", "has no price", func(s *scene) body {
		return s.then(record.Config{Key: "hands.daily_cap", Value: "5"}).calling().firstCall(1)
	}},
	{"reserve forgotten", "misstates", func(s *scene) body {
		call := s.Seal(s.calling().firstCall(100)).Seq
		return record.CallSettle{Ref: s.ref(), Call: call, Total: record.Usage{Calls: 1, Unpriced: 1}}
	}},
	{"metered total said by the hand", "is metered", func(s *scene) body { return record.Say{Ref: s.calling().ref(), Spent: 1} }},
}
