package service_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/record"
)

func TestASearchGoesOnFromItsCursorAndStaysInItsTenant(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := func(job string) edit { return func(_ *directive.Order, p *fence.Proposal) { p.Job = job } }
	hay := strings.Repeat("hay ", 3000)
	ours := s.stage(job(hay + "the \"Needle\""))
	s.stage(job(`the "needle"`), ofTenant("beta"))
	var bodies []record.Body
	for n := range 100 {
		bodies = append(bodies, s.Directive("hay-"+strconv.Itoa(n), job(hay)))
	}
	s.Seal(bodies...)

	acme := s.producerOf("acme")
	req := client.ListRequest{Page: client.Page{Limit: 5}, Match: client.Match{Search: `"NEEDLE"`}}
	first := must(client.ListDirectives.Do(t.Context(), acme, req))(t)
	assert.Empty(t, first.Items)
	req.Cursor = first.Next
	second := must(client.ListDirectives.Do(t.Context(), acme, req))(t)
	assert.Equal(t, client.List[client.Row]{Items: []client.Row{s.show(ours).Row}}, second)

	for _, req.Cursor = range []string{"before-", "before-0", "before--1", "before-x"} {
		assert.Equal(t, client.InvalidCursor, codeOf(client.ListDirectives.Do(t.Context(), acme, req)))
	}
	req.Cursor, req.Tenant = "", "beta"
	assert.Equal(t, client.TenantScopeMismatch, codeOf(client.ListDirectives.Do(t.Context(), acme, req)))
}
