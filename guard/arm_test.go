package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/guard"
)

func TestClaimAndChallengeAtTheirEdges(t *testing.T) {
	const start = 1_000_000
	writer, challenge := guard.Writer{Holder: "a", RenewedAt: start}, guard.Challenge{IssuedAt: start}
	for after, want := range map[int64]struct{ claim, challenge bool }{
		-60_001: {}, -60_000: {true, true}, 89_999: {true, true}, 90_000: {false, true}, 119_999: {false, true}, 120_000: {},
	} {
		assert.Equal(t, want.claim, writer.HeldBy("a", start+after), "after %d ms", after)
		assert.False(t, writer.HeldBy("b", start+after))
		assert.Equal(t, want.challenge, challenge.Open(start+after), "after %d ms", after)
	}
	assert.False(t, guard.Writer{}.HeldBy("", 0), "nobody holds a claim that was never made")
}
