package producer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
)

func TestAProducerOnAnotherMachine(t *testing.T) {
	t.Parallel()
	s := watchedSite(t)
	remote := s.with("IRIN_SERVER=" + s.Serve().URL)
	operator, signKey := remote.with("IRIN_TOKEN="+s.Token("operator")), "--sign-key="+s.Path("keys", "signer.pem")
	refused(t, operator.once(costing("1"), signKey), fault.GateClosed)
	operator.armed()

	for _, role := range []string{"producer", "worker", "auditor"} {
		refused(t, remote.with("IRIN_TOKEN="+s.Token(role)).once(costing("1"), signKey), fault.Forbidden)
	}
	succeeded(t, operator.once(costing("1"), signKey))
	assert.Equal(t, guard.Dollar, s.spend().Today)
	assert.Len(t, s.directives(), 1)
}
