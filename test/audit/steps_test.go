package audit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func TestAnAuditNotesWhereTheClockStepsBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, "steps")
	forge := s.forge()
	step := func(by time.Duration) {
		forge.Now += by.Milliseconds()
		forge.Seal(&record.Config{Key: "lane.external", Value: "3"})
	}
	step(24 * time.Hour)
	step(-time.Minute)
	require.NotContains(t, s.OK("chain", "verify")+s.OK("chain", "verify", "--json"), "steps")

	want := verify.StepsBack{Count: 3, LargestMS: 2 * time.Hour.Milliseconds(), FirstLine: int64(s.records()) + 1}
	for _, by := range []time.Duration{-time.Minute - time.Millisecond, time.Second, -2 * time.Hour, 0, -time.Hour} {
		step(by)
	}
	for _, quick := range []string{"--quick=false", "--quick"} {
		require.Equal(t, want, testkit.One[verify.Report](t, s.OK("chain", "verify", "--json", quick)).StepsBack)
	}
	require.Contains(t, s.OK("chain", "verify"), "clock steps back 3 times, by 2h at most, first at line 7")
	require.Contains(t, s.OK("report"), "clock steps back 3 times")
}
