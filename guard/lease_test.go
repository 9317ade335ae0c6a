package guard_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/guard"
)

func TestLeaseAtItsEdges(t *testing.T) {
	lease := guard.Lease{From: 100_000, Until: 110_000, Used: 7}
	for now, want := range map[int64]struct {
		live bool
		used int64
	}{
		39_999: {false, 10_007}, 40_000: {true, 7}, 100_000: {true, 7},
		109_999: {true, 10_006}, 110_000: {false, 10_007}, math.MaxInt64: {false, 10_007},
	} {
		assert.Equal(t, want.live, lease.Live(now), "at %d", now)
		assert.Equal(t, want.used, lease.UsedAt(now), "at %d", now)
	}
}

func TestGrantIsCut(t *testing.T) {
	const now = 1_000_000
	for _, c := range []struct{ length, used, want int64 }{
		{1000, 0, 1000}, {math.MaxInt64, 0, 300_000}, {1000, 599_999, 1}, {1000, 600_000, 0}, {1000, 700_000, 0}, {-1, 0, 0},
	} {
		lease := guard.Grant(now, c.length, c.used, 600_000)
		assert.Equal(t, guard.Lease{From: now, Until: now + c.want, Used: c.used}, lease)
		assert.Equal(t, c.want > 0, lease.Live(now))
	}
}
