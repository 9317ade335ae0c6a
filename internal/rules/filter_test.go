package rules_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// The lists are an index, and must give what a plain reading of every directive would.
func TestAFilterFindsWhatAScanWould(t *testing.T) {
	random, h := rand.New(rand.NewPCG(3, 4)), newHistory(t)
	folder := func() string {
		dir := strings.Repeat("/a", []int{0, 0, 8, 10}[random.IntN(4)])
		for range 1 + random.IntN(3) {
			dir += []string{"/a", "/b", "/ab"}[random.IntN(3)]
		}
		return dir
	}
	var items []outbox.Item
	for range 150 {
		it := h.stage(1, "acme", "default", "", func(e *directive.Envelope) {
			e.Terms.Priority, e.Scope = random.Int64N(3), &fence.Scope{
				Subject:        []string{folder(), folder(), folder(), "host-3"}[random.IntN(4)],
				AllowedActions: [][]fence.Action{{fence.Read, fence.Report}, {fence.Read}, {fence.Report, fence.Notify}}[random.IntN(3)],
			}
		})
		if random.IntN(5) == 0 {
			h.add(&record.Cancel{Ref: it.Ref()})
		} else {
			items = append(items, it)
		}
	}
	slices.SortStableFunc(items, func(a, b outbox.Item) int { return int(b.Priority - a.Priority) })
	for range 100 {
		s := outbox.Search{Tenant: "acme", Topic: "default", Filter: record.Filter{Workspace: random.IntN(2) == 0}}
		for range random.IntN(4) {
			s.Within = append(s.Within, folder())
		}
		for _, it := range items[:random.IntN(len(items))] {
			s.Skip = append(s.Skip, it.ID)
		}
		want := []int64{}
		for _, it := range items {
			if s.Objection(it.Candidate()) == "" && len(want) < 5 {
				want = append(want, it.Seq)
			}
		}
		require.Equal(t, want, outbox.NextForFree(h, s, 5, now), s.Within)
		require.Equal(t, want[:min(1, len(want))], outbox.NextForPool(h, s, directive.Lanes(), now))
		require.Equal(t, len(want) > 0, outbox.HasUpcoming(h, s, directive.External, now, now))
	}
}
