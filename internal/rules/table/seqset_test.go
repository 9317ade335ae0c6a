package table_test

import (
	"math/rand/v2"
	"testing"

	"github.com/irin/irin/internal/rules/table"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func TestASeqSetFindsTheNearestSeqBelow(t *testing.T) {
	s, random := ruletest.New(t), rand.New(rand.NewPCG(1, 2))
	set := table.SeqSet{Prefix: table.Name("zz").Key()}
	var present [1024]bool
	for range 1000 {
		seq, top := 1+random.Int64N(31)*33, random.Int64N(1024)
		present[seq] = random.IntN(4) == 0
		set.Mark(s, seq, present[seq])
		want := top
		for want > 0 && !present[want] {
			want--
		}
		s.Equal(want, set.Floor(s, top))
	}
}
