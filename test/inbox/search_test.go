package inbox_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestASearchLooksInReportsThatAreFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	deliver := func(report string, flags ...string) string {
		id := s.submit(flags...)
		s.write("report", report)
		s.claim(id).OK("outbox", "ack", "--report-file", "report")
		return id
	}
	hay := strings.Repeat("hay ", 300_000) // more than one step of a search
	long, binary := hay+"the Needle", "\xff a needle"
	ids := []string{deliver(long), deliver(hay), deliver(binary), deliver("a short needle")}
	deliver(long+" of beta", "--tenant", "beta")
	found := func(sh *testkit.Shell, list string, flags ...string) (found []string) {
		type row struct {
			ID string `json:"id"`
		}
		for _, r := range testkit.Lines[row](t, sh.OK(append([]string{list, "list", "--json", "--search", "NEEDLE"}, flags...)...)) {
			found = append(found, r.ID)
		}
		return found
	}
	for _, sh := range []*testkit.Shell{s.Shell, s.Serve().Client(s.Token("producer", "--tenant", "acme"))} {
		assert.Equal(t, []string{ids[3], ids[2], ids[0]}, found(sh, "outbox"))
		assert.Equal(t, []string{ids[3], ids[2]}, found(sh, "runs", "--limit", "2"))
	}
	assert.Equal(t, ids[3:], found(s.Shell, "outbox", "--chain", s.Path("chain.jsonl"), "--key", s.Path("keys", "log.pub")))

	lost := chain.Sum([]byte(binary)).String()
	require.NoError(t, os.Remove(s.Path("evidence", lost)))
	assert.Regexp(t, string(client.BadEvidence)+".*"+lost, s.Run("outbox", "list", "--search", "needle").Stderr)
	s.OK("evidence", "drop", lost, "--reason", "lost")
	assert.Equal(t, []string{ids[3], ids[0]}, found(s.Shell, "runs"))
}
