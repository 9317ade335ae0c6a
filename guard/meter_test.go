package guard_test

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/guard"
)

// upTo returns a number of any magnitude from 0 to most, and often one of those two.
func upTo[N ~int64](random *rand.Rand, most N) N {
	return []N{0, most, N(random.Int64N(int64(most))), N(random.Int64N(int64(most))) >> random.IntN(30)}[random.IntN(4)]
}

func TestCostsAreExactAndReservesCoverThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rate, count := func() guard.Micros { return upTo(random, guard.MaxRate) }, func() int64 { return upTo[int64](random, guard.MaxTokens) }
	for range 20_000 {
		r := guard.Rates{Input: rate(), CacheRead: rate(), CacheWrite: rate(), Output: rate()}
		used := guard.Tokens{Input: count(), CacheRead: count(), CacheWrite: count(), Output: count()}
		exact := big.NewInt(999_999)
		for _, pair := range [][2]int64{
			{int64(r.Input), used.Input}, {int64(r.CacheRead), used.CacheRead}, {int64(r.CacheWrite), used.CacheWrite}, {int64(r.Output), used.Output},
		} {
			exact.Add(exact, new(big.Int).Mul(big.NewInt(pair[0]), big.NewInt(pair[1])))
		}
		require.EqualValues(t, exact.Div(exact, big.NewInt(1_000_000)).Int64(), r.Cost(used))
		require.LessOrEqual(t, r.Cost(used), r.Reserve(used.AllInput(), used.Output))

		left := upTo[guard.Micros](random, 1<<53) - 1
		most := r.Affords(left, used.Input)
		require.True(t, most < 0 || r.Reserve(used.Input, most) <= left, "%+v affords too much of %d", r, left)
		require.True(t, most == guard.MaxTokens || r.Reserve(used.Input, most+1) > left, "%+v affords too little of %d", r, left)
	}
}
