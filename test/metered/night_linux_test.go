package metered

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestTheMorningAfterAPool(t *testing.T) {
	s := newSite(t, uses(1000))
	s.OK("price", "set", "scripted", "--input", "0", "--output", "10")
	job := func(name string) string {
		return s.submit(append(tokens("2500"), "--job", name, "--max-attempts", "1")...)
	}
	mended, idle, broken, greedy := job("mend"), job("idle"), job("break"), job("spend")
	night := s.start("pool", `ask 1000; [ "$IRIN_JOB" = idle ] || echo "$IRIN_JOB" >"$IRIN_JOB.txt"; while [ -e spend.txt ] && ask 1000; do :; done`,
		"--drain", "--workspace", "--check", "! test -e break.txt")
	assert.NotContains(t, night.Exits(7), "the gateway refused")
	assert.Regexp(t, mended+` is acked: done \(delivered\) after \S+, for \$0.01; job: mend\n`, night.Printed())

	t.Run("the inbox has each failure once", func(t *testing.T) {
		items := testkit.Lines[client.InboxItem](t, s.OK("inbox", "--json"))
		require.Len(t, items, 2)
		for _, item := range items {
			assert.Equal(t, record.ConcernReturned, item.Kind)
		}
		assert.Contains(t, s.OK("runs", "net", greedy), "REFUSED")
	})
	t.Run("only accepted patches are offered", func(t *testing.T) {
		list := s.OK("outbox", "list")
		assert.Regexp(t, mended[:12]+` .*:\d\d +\d+ B `, list)
		assert.Regexp(t, idle[:12]+` .*:\d\d +empty `, list)
		assert.NotRegexp(t, broken[:12]+` .* B `, list)
		assert.Contains(t, s.OK("outbox", "show", mended), "irin runs artifact "+mended[:12]+" changes.patch")
		assert.NotContains(t, s.OK("outbox", "show", broken), "git apply")
	})
	t.Run("any other patch comes with a warning", func(t *testing.T) {
		for id, warning := range map[string]string{mended: "^$", idle: "is empty", broken: "failed its check", greedy: "only the work so far"} {
			printed := s.Run("runs", "artifact", id, "changes.patch")
			assert.Zero(t, printed.Status)
			assert.Regexp(t, warning, printed.Stderr)
		}
	})
	assert.NotContains(t, s.OK("spend"), "council", "there is no producer")
	assert.Contains(t, s.Run("outbox", "retry", broken).Stderr, "`irin outbox extend`")
}

func TestALimitThatCannotBeMeteredIsToldAtOnce(t *testing.T) {
	s := newSite(t, uses(1))
	notes := func(flags ...string) string {
		result := s.Run(append([]string{"submit", "--job", "Mend it.", "--subject", "it", "--budget", "5"}, flags...)...)
		require.Zero(t, result.Status, result.Stderr)
		return result.Stderr
	}
	assert.Contains(t, notes(), "tokens or cents")
	assert.Contains(t, notes("--budget-unit", "dollars"), "tokens or cents")
	assert.Contains(t, notes("--budget-unit", "cents"), "no model has a price")
	assert.Contains(t, s.Run("config", "set", "hands.daily_cap", "5").Stderr, "no model has a price")
	s.OK("price", "set", "scripted", "--input", "3", "--output", "15")
	assert.Empty(t, notes("--budget-unit", "cents")+notes("--budget-unit", "tokens")+notes("--budget-unit", "pages"))
}

func TestADrainedPoolTellsOfWorkThatTheDailyCapPutOff(t *testing.T) {
	s := newEndlessDay(t, uses(2000))
	s.OK("config", "set", "hands.daily_tokens", "3000")
	s.OK("config", "set", "retry.max_delay", "500ms") // or just before midnight the pool would wait for the next day
	id := s.submit()
	assert.Contains(t, s.start("pool", `ask 2000; ask 2000`, "--drain").Exits(3), "irin outbox extend ID --attempts +1")
	s.OK("config", "set", "hands.daily_tokens", "")
	assert.Contains(t, s.start("pool", `ask 2000`, "--drain").Exits(0), "work is left")
	s.OK("outbox", "extend", id, "--attempts", "+1")
	assert.NotContains(t, s.start("pool", `ask 2000`, "--drain").Exits(0), "work is left")
	s.ended(id, record.Delivered)
}
