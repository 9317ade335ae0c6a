package producer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
)

func TestAnAlarmIsEscalatedOnceWhileItFires(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	s.OK("sentinel", "remove", "probe")
	s.OK("sentinel", "add", "probe", "--", "sh", "script")
	for _, step := range []struct {
		script string
		total  int
		warns  string
	}{
		{`true`, 0, ""},
		{`echo hot`, 1, ""},
		{`echo hot`, 1, ""},
		{`echo '{"reason":"hot","payload":1}{"reason":"hot"}'`, 1, ""},
		{`echo cold; exit 2`, 1, "exit status 2"},
		{`echo '{"reason":"cold"}{'`, 1, "its alarm 2"},
		{`echo hot`, 1, ""}, // a failure cleared nothing
		{`grep hot /dev/null`, 1, ""},
		{`echo hot`, 2, ""},
		{`echo '{"id":"disk","reason":"91%"}'`, 3, ""},
		{`echo '{"id":"disk","reason":"92%"}'`, 3, ""},
		{`true`, 3, ""},
		{`echo '{"id":"disk","reason":"93%"}'`, 3, "a new alarm needs a new id"},
	} {
		s.write("script", step.script)
		result := succeeded(t, s.once("echo no"))
		require.Len(t, records[record.Escalation](t, s.Dir), step.total, step.script)
		assert.Contains(t, result.Stderr, step.warns)
		assert.Equal(t, step.warns == "", result.Stderr == "", result.Stderr)
	}
}

func TestAnAnsweredAlarmIsNotPaidForAgain(t *testing.T) {
	t.Parallel()
	s := watchedSite(t).armed()
	for range 3 {
		succeeded(t, s.once("cat reply"))
	}
	assert.Len(t, records[record.Reserve](t, s.Dir), 1)
}

func TestASentinelGetsNoneOfTheCouncilsSecrets(t *testing.T) {
	t.Parallel()
	s := freeSite(t).with("API_KEY=api-secret", "DATABASE=its-own")
	s.write("alarms", "")
	s.OK("sentinel", "add", "env", "--", "sh", "-c", `echo "$DATABASE,$API_KEY,$WATCH_DISPATCHER_GATEWAY_KEY"`)
	succeeded(t, s.once("echo no", "--env", "API_KEY"))
	assert.Equal(t, "its-own,,", s.escalations()[0].Reason)
}

func TestASentinelsEndlessOutputIsCutOff(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	s.write("alarms", "")
	s.OK("sentinel", "add", "flood", "--", "yes", "{}")
	result := s.once("echo no")
	succeeded(t, result)
	assert.Contains(t, result.Stderr, "its output is over the limit")
	assert.Empty(t, s.escalations())
}
