package chain_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
)

func TestABodyWithRoomMakesTheSameLine(t *testing.T) {
	tip := newBook(t).tip
	body, err := chain.NewBody("note", map[string]string{"text": "hello"})
	require.NoError(t, err)
	roomy := [2]chain.Body{body.WithRoom(), body.WithRoom()}
	seal := func(at int64, by string, bodies ...chain.Body) string {
		commit := chain.NewCommit(tip)
		for _, body := range bodies {
			require.NoError(t, commit.Add(at, body.By(by)))
		}
		lines, err := commit.Seal(private)
		require.NoError(t, err)
		return string(lines)
	}
	// The same bodies serve each time, as they do when a writer starts its commit again.
	for _, at := range []int64{canon.MaxInt, 0, 1_800_000_000_000} {
		for _, by := range []string{"token:1", "", strings.Repeat("a", 255)} {
			require.Equal(t, seal(at, by, body, body), seal(at, by, roomy[:]...))
		}
	}
	require.Equal(t, body.Bytes(), roomy[1].Bytes())
}
