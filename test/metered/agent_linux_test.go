package metered

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// agent returns the flags for an agent of the user's own, a shell, that runs a script and tells of it in events.
func (s *site) agent(script string) []string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "shell.json")
	require.NoError(s.t, os.WriteFile(path, []byte(`{"program": "sh", "api": "anthropic", "args": ["-c"], "events": [
		{"when": {"type": "done"}, "answer": "text"}, {"when": {"type": "error"}, "failure": "text"}]}`), 0o600))
	return []string{"--agent", path, "--", functions + `tell() { printf '{"type":"%s","text":"%s"}\n' "$1" "$2"; }; ` + script}
}

func (s *site) runAgent(script string, flags ...string) *testkit.Process {
	s.t.Helper()
	return s.Start(s.worker.Command(slices.Concat([]string{"run"}, flags, s.agent(script))...))
}

func TestAnAgentsAnswerIsItsReport(t *testing.T) {
	s := newSite(t, uses(10))
	elsewhere, id := s.submit("--subject", t.TempDir()), s.submit(tokens("5000")...)
	s.runAgent(`grep -q 'irin hand attach' && ask 100 && echo && tell done "Mended with $ANTHROPIC_API_KEY."`).Exits(0)
	assert.Equal(t, "Mended with ***.\n", s.row(id).Account.Report)
	run := s.ended(id, record.Delivered)
	assert.Equal(t, []any{"shell", []string{"anthropic"}, s.billed()}, []any{run.Grant.Agent, run.Grant.API, run.Spent})
	assert.Zero(t, s.row(elsewhere).Attempts, "an agent never works on another folder than its subject")

	id = s.submit()
	s.runAgent(`echo "in a file" >"$IRIN_REPORT_FILE"`).Exits(0)
	assert.Equal(t, "in a file\n", s.row(id).Account.Report)
}

func TestAnAgentsFailureFailsItsRun(t *testing.T) {
	s := newSite(t, uses(10))
	for script, reason := range map[string]string{
		`tell error "no such tool"`: "no such tool",
		`echo chatter`:              "gave no answer",
		`tell done Mended.; exit 3`: "^exit status 3$",
		`exit 4`:                    "exit status 4.*gave no answer",
	} {
		id := s.submit()
		s.runAgent(script, "--id", id).Exits(7)
		assert.Regexp(t, reason, s.ended(id, record.Exited).Reason)
	}
}

func TestAnAgentsAnswerIsACouncilsReply(t *testing.T) {
	s := armedSite(t, uses(10))
	flags := s.agent(`grep -q '<escalation>' && ask 100 && echo && tell done "$(echo '` + dismissal + `' | sed 's/"/\\"/g')"`)
	s.Start(s.worker.Command(append([]string{"dispatch", "--once"}, flags...)...)).Exits(0)
	e := s.escalation()
	assert.Equal(t, "answered", e.Status, e.Refusal)
	assert.Positive(t, e.Cost)
}
