package postgres_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

func TestOneGateJudgesARunOverAllServers(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.StartPostgres(t))
	work := s.home.Work
	s.home.OK("config", "set", "gate.command", `cd `+work+`; touch "gate.$$"; until [ -e go ]; do sleep 0.05; done`)
	gates := func() int {
		found, _ := filepath.Glob(filepath.Join(work, "gate.*"))
		return len(found)
	}
	first, second := s.pair()
	first.submit()
	hand := claim(first.remote)
	ack := func(n *node, report string) <-chan testkit.Result {
		ended := make(chan testkit.Result, 1)
		go func() { ended <- n.remote.With(hand...).Run("outbox", "ack", "--report", report) }()
		return ended
	}
	judged := ack(first, "one")
	testkit.Await(t, "the first gate", func() bool { return gates() == 1 })
	waiting := ack(second, "two")
	testkit.Await(t, "the second ack", func() bool { _, err := os.Stat(second.local.Path("locks")); return err == nil })
	require.NoError(t, os.WriteFile(filepath.Join(work, "go"), nil, 0o600))

	assert.Zero(t, (<-judged).Status)
	assert.Contains(t, (<-waiting).Stderr, "with another account")
	assert.Equal(t, 1, gates())
	s.agree(first, second)
}
