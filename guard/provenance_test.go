package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/guard"
)

func TestOnlyTwoProofsProveAnything(t *testing.T) {
	proves := map[guard.Proof]guard.Provenance{}
	for bits := range 16 {
		p := guard.Proof{Claimed: bits&1 != 0, Abandoned: bits&2 != 0, OperatorAcked: bits&4 != 0, WorkerSigned: bits&8 != 0}
		if p.Provenance() != guard.Unavailable {
			proves[p] = p.Provenance()
		}
	}
	assert.Equal(t, map[guard.Proof]guard.Provenance{
		{Claimed: true}: guard.OpaqueHandleOnly, {Claimed: true, WorkerSigned: true}: guard.VerifiedExact,
	}, proves)
}

func TestZeroValuesOpenNothing(t *testing.T) {
	assert.False(t, guard.Lease{}.Live(0))
	assert.False(t, guard.TenantAllowed("", ""))
	assert.Equal(t, guard.Unavailable.Meaning(), guard.Provenance("").Meaning())
}
