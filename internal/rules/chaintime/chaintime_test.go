package chaintime_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/record"
)

func TestPassedAgreesWithTheRecordsTimes(t *testing.T) {
	const latest = 20
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		tables := index.Scratch(false)
		var written []int64
		for seq := range int64(30) {
			written = append(written, 1+random.Int64N(latest))
			require.NoError(t, chaintime.Note(tables, record.Step{Seq: seq, At: written[seq]}))
			for since := range seq + 1 {
				highest := slices.Max(written[since:])
				require.True(t, chaintime.Passed(tables, since, highest), "since %d in %v", since, written)
				require.False(t, chaintime.Passed(tables, since, highest+1), "since %d in %v", since, written)
			}
		}
	}
}

func TestUnsweptIsTheLatestTimeSinceASweep(t *testing.T) {
	tables := index.Scratch(false)
	for seq, at := range []int64{5, 9, 7} {
		require.NoError(t, chaintime.Note(tables, record.Step{Seq: int64(seq), At: at}))
	}
	require.Equal(t, chaintime.Clock{Began: 5, Last: 7, Highest: 9, Unswept: 9}, chaintime.Load(tables))
	chaintime.Swept(tables, 6)
	require.EqualValues(t, 6, chaintime.Load(tables).Unswept)
	require.NoError(t, chaintime.Note(tables, record.Step{Seq: 3, At: 7}))
	require.EqualValues(t, 7, chaintime.Load(tables).Unswept)
}
