package lineindex_test

import (
	"testing"

	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func TestWithoutViewsOnlyTheClaimOfAnOpenRunIsKept(t *testing.T) {
	kept := func(s *ruletest.Scene, seq int64) bool { return lineindex.Find(s, seq).Hash == ruletest.LineHash(seq) }
	ruletest.Run(t, ruletest.Accepted("claim", func(s *ruletest.Scene) record.Body { return s.Stage().Claim() }, func(s *ruletest.Scene) {
		claim := s.Seq
		s.True(kept(s, claim))
		s.Equal(s.HasViews(), kept(s, claim-1))
		s.Equal(s.HasViews(), kept(s.Then(s.Ack()), claim))
	}))
}
