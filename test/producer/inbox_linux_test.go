package producer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func (s site) inbox(flags ...string) []client.InboxItem {
	return testkit.Lines[client.InboxItem](s.t, s.OK(append([]string{"inbox", "--json"}, flags...)...))
}

func (s site) paste(commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		succeeded(s.t, s.Finish(s.Program("sh", "-c", command)))
	}
}

func TestAFailingSentinelIsInTheInboxWhileItFails(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	s.write("alarms", "")
	s.OK("sentinel", "add", "disk", "--", "sh", "script")
	run := func(script string) []client.InboxItem {
		s.write("script", script)
		succeeded(t, s.once("echo no"))
		return s.inbox()
	}
	first := run("echo its-password >&2; exit 2")
	require.Len(t, first, 1)
	assert.Contains(t, first[0].Text, "exit status 2")
	assert.Equal(t, first, run("exit 3"))
	assert.Empty(t, run("true"))
	assert.Empty(t, run("true"))
	again := run(`echo '{"its-password":'`)
	assert.Greater(t, again[0].ID, first[0].ID)
	assert.Len(t, records[record.Health](t, s.Dir), 3, "only changes are recorded")
	s.Nowhere("", "its-password")
	s.paste(again[0].Next...)
	assert.Empty(t, s.inbox())
}

func TestAWaitingEscalationsCommandIsSafeToPaste(t *testing.T) {
	t.Parallel()
	s := freeSite(t).set("claims_per_tick", "2")
	s.write("alarms", "")
	s.OK("escalation", "add", "full", "--tenant", "other", "--id=-it's $(exit) `x`")
	s.OK("escalation", "add", "full", "--id", "two\nlines")
	for range 3 {
		succeeded(t, s.once("echo no"))
	}
	items := s.inbox("--kind", "waiting_escalation")
	require.Len(t, items, 2)
	for _, item := range items {
		assert.NotContains(t, item.Next[0], "lines")
		s.paste(item.Next...)
	}
	assert.Len(t, s.inbox(), 1, "the one that could be named has left")
}

func TestAnOvershootIsInEveryTenantsInbox(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).armed()
	refused(t, s.once(`echo 6 >"$IRIN_COST_FILE"; cat reply`), client.Code("overshoot"))
	items := s.inbox("--tenant", "other")
	require.Len(t, items, 1)
	assert.Contains(t, items[0].Text, "$6.00")
	s.paste(items[0].Next...)
	assert.Empty(t, s.inbox())
}
