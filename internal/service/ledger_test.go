package service_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

func ofTenant(tenant string) edit {
	return func(o *directive.Order, p *fence.Proposal) { o.Tenant, p.Scope.Tenant = tenant, tenant }
}

func (s *site) producerOf(tenant string) *service.Local {
	token := must(client.CreateToken.Do(s.t.Context(), s.operator, client.TokenRequest{Role: client.AsProducer, Tenant: tenant}))(s.t)
	producer, _, err := s.operator.As(token.Secret)
	require.NoError(s.t, err)
	return producer
}

func TestSpendIsTotalledOverPagesAndATenantSeesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("hands.daily_tokens", "1000")
	must(client.SetPrice.Do(t.Context(), s.operator, client.Price{Model: "m", Rates: &guard.Rates{Input: guard.Dollar}}))(t)
	ours := s.start(s.stage(), "")
	var calls []record.Body
	var total record.Usage
	for n := range client.MaxPage + 5 {
		total = total.Plus(record.Usage{Calls: 1, InputTokens: 1, OutputTokens: 1, Unpriced: 1, AtReserve: 1})
		calls = append(calls, &record.CallReserve{Ref: record.Ref{ID: ours.row.ID, After: s.show(ours.Target).LastSeq}, Model: strconv.Itoa(n), Input: 1, Output: 1, Total: total})
	}
	s.Seal(calls...)
	s.worker = s.workerOf("beta")
	theirs := s.start(s.stage(ofTenant("beta")), "")
	theirs.settle(must(theirs.reserve(30, 50, 0))(t), &guard.Tokens{Input: 30, Output: 10})
	must(theirs.Say(t.Context(), client.Say{Spent: 9}))(t)

	all := must(client.ReadSpend(t.Context(), s.operator, client.Scope{}, client.Period{}))(t)
	assert.Len(t, all.Lines, len(calls)+2)
	assert.Equal(t, s.show(ours.Target).Row.Run.Usage.Plus(s.show(theirs.Target).Row.Run.Usage.Usage), all.Total)
	assert.Equal(t, "$0.00003 + unpriced", all.Total.CostText())
	assert.Equal(t, []int64{all.Total.Tokens(), 1000 - all.Total.Tokens()}, []int64{all.Caps.Tokens, *all.Caps.TokensLeft})

	beta := s.producerOf("beta")
	own := must(client.ReadSpend(t.Context(), beta, client.Scope{}, client.Period{SinceMS: new(s.Now + 1)}))(t)
	assert.Equal(t, client.ModelUsage{Calls: 1, InputTokens: 30, OutputTokens: 10, Cost: 30}, own.Total)
	assert.Equal(t, []client.Spending{{Source: client.SpentBySaying, Said: 9}}, own.Said)
	assert.Equal(t, s.Now, *own.SinceMS, "the period is widened to the hour")
	assert.Nil(t, own.Caps, "the caps count other tenants")
	assert.Equal(t, client.TenantScopeMismatch, codeOf(client.ReadSpend(t.Context(), beta, client.Scope{Tenant: "acme"}, client.Period{})))
	assert.Equal(t, client.Forbidden, codeOf(client.ReadSpend(t.Context(), s.worker, client.Scope{}, client.Period{})))
	assert.Empty(t, must(client.ReadSpend(t.Context(), s.operator, client.Scope{}, client.Period{UntilMS: &s.Now}))(t).Lines)
}
