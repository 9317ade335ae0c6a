package parallel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/parallel"
)

func upTo(n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return items
}

func TestMapKeepsOrder(t *testing.T) {
	for _, n := range []int{0, 1, 16, 17, 1000} {
		out, err := parallel.Map(upTo(n), func(i int) (int, error) { return i, nil })
		require.NoError(t, err)
		assert.Equal(t, upTo(n), out)
	}
}

func TestMapReturnsTheEarliestFailure(t *testing.T) {
	for first := range 200 {
		out, err := parallel.Map(upTo(200), func(i int) (int, error) {
			if i >= first {
				return 0, fmt.Errorf("item %d", i)
			}
			return i, nil
		})
		require.EqualError(t, err, fmt.Sprint("item ", first))
		require.Nil(t, out)
	}
}
