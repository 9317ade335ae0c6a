package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAnAmountWhoseAnswerIsLostIsAddedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.order("disk")
	worker := s.Client(s.worker).With("IRIN_SERVER="+proxy(t, s.lossy()), "IRIN_ID="+id)
	hand := worker.With("IRIN_HANDLE=" + testkit.One[client.Row](t, worker.OK("claim", "--json")).WorkerProvenance.OpaqueHandle)
	hand.OK("hand", "say", "--spent", "+60")
	hand.OK("hand", "say", "--spent", "+50")
	assert.EqualValues(t, 110, s.row(id).Run.Spent)
}
