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

func TestEachGoesInOrderUpToAFailure(t *testing.T) {
	same := func(i int) (int, error) { return i, nil }
	for _, n := range []int{0, 1, 512, 513, 2000} {
		used := []int{}
		require.NoError(t, parallel.Each(upTo(n), same, func(i, out int) error {
			used = append(used, out)
			assert.Equal(t, i, out)
			return nil
		}))
		assert.Equal(t, upTo(n), used)
	}
	for _, bad := range []int{0, 511, 512, 1999} {
		failAt := func(i int) (int, error) {
			if i == bad {
				return 0, assert.AnError
			}
			return i, nil
		}
		last := -1
		err := parallel.Each(upTo(2000), failAt, func(i, _ int) error { last = i; return nil })
		require.ErrorIs(t, err, assert.AnError)
		assert.Less(t, last, bad)

		err = parallel.Each(upTo(2000), same, func(i, _ int) (err error) { last = i; _, err = failAt(i); return err })
		require.ErrorIs(t, err, assert.AnError)
		assert.Equal(t, bad, last)
	}
}
