package admission

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/service"
)

func TestAQuotaKeepsSomeForNewcomers(t *testing.T) {
	c, q := New(t.Context(), DefaultMaxRequests), newQuota(1024)
	for _, step := range []struct {
		token, tenant string
		gets          int
	}{
		{"first", "acme", 768}, // three quarters
		{"second", "acme", 52}, // a quarter of what it leaves free
		{"third", "acme", 41},
		{"fourth", "acme", 33},
		{"fifth", "acme", 2}, // the tenant now has seven eighths
		{"sixth", "acme", 0},
		{"other", "beta", 26},
	} {
		got := 0
		for q.take(c.callerOf(client.Token{ID: step.token, Tenant: step.tenant}, nil), 1) {
			got++
		}
		assert.Equal(t, step.gets, got, step.token)
	}
}

func TestUnreadAnswersStopFurtherPagesButNoRenewal(t *testing.T) {
	c := New(t.Context(), DefaultMaxRequests)
	admit := func(tenant string, cost service.Cost) error {
		ctx := context.WithValue(t.Context(), connKey{}, &conn{listener: new(listener)})
		ctx, ticket, err := c.Admit(ctx, client.Token{ID: tenant, Tenant: tenant}, nil, cost.Budget, func() {})
		require.NoError(t, err)
		defer ticket.Close()
		return ticket.Admit(ctx, cost, client.Traits{})
	}
	c.spoolDisk.add(800<<20, c.callerOf(client.Token{ID: "acme", Tenant: "acme"}, nil).groups()...)

	require.ErrorIs(t, admit("acme", service.Cost{Base: 8 << 20}), ErrBusy)
	require.ErrorIs(t, admit("acme", service.Cost{Base: 1 << 20}), ErrBusy, "a thousand small pages would fill the disk too")
	require.NoError(t, admit("acme", service.Cost{Budget: service.Renewals, Base: 192 << 10}))
	require.NoError(t, admit("beta", service.Cost{Base: 8 << 20}))
}
