// Package agents_test runs the real Claude Code, Codex, Gemini CLI and opencode as hands, against a scripted
// model. `make test-agents` installs them. They call home, so they run only where there is nothing but loopback.
package agents_test

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func TestMain(m *testing.M) {
	if os.Getenv("IRIN_TEST_AGENTS") == "" {
		fmt.Println("skipped: `make test-agents` installs the agents and runs these tests")
		return
	}
	testkit.OnlyLoopback(func() { m.Run() })
}

const key = "Zq7mUkXw3vRb9TnLpY2c" // made up

// edits has, for each agent, the calls of its own tools that mend sum.js.
var edits = map[string][]provider.Turn{
	"claude": {
		{Tool: "Read", Shell: `{"file_path": "sum.js"}`},
		{Tool: "Edit", Shell: `{"file_path": "sum.js", "old_string": "a - b", "new_string": "a + b"}`},
	},
	"codex": {{Tool: "exec", Shell: `text(await tools.apply_patch("*** Begin Patch\n*** Update File: sum.js\n@@\n` +
		`-exports.sum = (a, b) => a - b\n+exports.sum = (a, b) => a + b\n*** End Patch\n"))`}},
	"gemini": {
		{Tool: "replace", Shell: `{"file_path": "sum.js", "instruction": "Add.", "old_string": "a - b", "new_string": "a + b"}`},
	},
	"opencode": {
		{Tool: "read", Shell: `{"filePath": "sum.js"}`},
		{Tool: "edit", Shell: `{"filePath": "sum.js", "oldString": "a - b", "newString": "a + b"}`},
	},
}

// A site is a store, a repository with a failing test, and a model.
type site struct {
	*testkit.Shell
	model *provider.Server
	id    string
}

func newSite(t *testing.T, script func(provider.Request) provider.Turn, terms ...string) *site {
	t.Helper()
	s := &site{model: &provider.Server{Key: key, Script: func(r provider.Request) provider.Turn {
		if bytes.Contains(r.Body, []byte("complexity_score")) { // Gemini CLI asks which model to use.
			return provider.Turn{Text: `{"complexity_reasoning": "It is small.", "complexity_score": 1}`}
		}
		return script(r)
	}}}
	server := httptest.NewServer(s.model)
	t.Cleanup(server.Close)
	s.Shell = testkit.NewStore(t).With(provider.Env(server.URL, key)...)
	s.Shell = s.With("PATH=" + s.Bin + ":" + os.Getenv("IRIN_TEST_AGENTS") + ":" + os.Getenv("PATH"))
	s.sh(`echo 'exports.sum = (a, b) => a - b' >sum.js
		echo 'require("assert").equal(require("./sum").sum(2, 3), 5)' >sum.test.js
		git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm Start`)
	submit := []string{"submit", "--json", "--job", "Fix the failing test.", "--subject", ".", "--max-attempts", "1", "--silence", "5m", "--ceiling", "10m"}
	s.id = testkit.One[client.Row](t, s.OK(append(submit, terms...)...)).ID.String()
	return s
}

func (s *site) sh(script string) string {
	s.T.Helper()
	result := s.Finish(s.Program("sh", "-ec", script, "sh", s.id))
	require.Zero(s.T, result.Status, "%s\n%s%s", script, result.Stdout, result.Stderr)
	return result.Stdout
}

// run runs the job at a level of the sandbox, and returns its row and all that was printed.
func (s *site) run(level string, flags ...string) (row client.Row, printed string) {
	var refused []testkit.Refusal
	if level == "landlock" {
		refused = testkit.NoUserNamespaces()
	} else if testkit.Level(s.T) != level {
		s.T.Skip("this machine has no user namespaces")
	}
	result := s.FinishRefusing(s.Command(append([]string{"run", "--env", "OPENCODE_PRINT_LOGS=1"}, flags...)...), refused...)
	row = testkit.One[client.Row](s.T, s.OK("outbox", "show", s.id, "--json"))
	require.NotNil(s.T, row.Run, result.Stderr)
	require.NotNil(s.T, row.Run.Grant, result.Stderr)
	assert.EqualValues(s.T, level, row.Run.Grant.Level)
	return row, result.Stderr + s.Run("runs", "log", s.id).Stdout + s.With("COLUMNS=300").Run("runs", "net", s.id).Stdout
}

func TestEachAgentMendsAFailingTest(t *testing.T) {
	for name, edit := range edits {
		for _, level := range []string{"namespaces", "landlock"} {
			t.Run(name+"/"+level, func(t *testing.T) {
				t.Parallel()
				turns := append([]provider.Turn{{Text: "I will look.", Shell: `node sum.test.js 2>&1 | grep ERR_ >"$TMPDIR/before.txt"`}}, edit...)
				turns = append(turns, provider.Turn{Shell: `node sum.test.js && git diff --name-only >>"$TMPDIR/before.txt" &&
					irin hand attach "$TMPDIR/before.txt" &&
					irin hand notify 'The sign was wrong.' && irin hand escalate 'Nothing else is tested.'`}, provider.Turn{Text: "Fixed the sign."})
				s := newSite(t, provider.Turns(turns...), "--action", "read,report,notify,escalate", "--budget", "1000000", "--budget-unit", "tokens")

				row, printed := s.run(level, "--agent", name, "--workspace", "--check", "node sum.test.js")
				require.Equal(t, client.Acked, row.Status, printed)
				assert.Equal(t, "Fixed the sign.\n", s.OK("outbox", "result", s.id))
				assert.Regexp(t, `(?s)ERR_ASSERTION.*\nsum.js\n$`, s.OK("runs", "artifact", s.id, "before.txt"), printed)
				assert.Regexp(t, `(?s)The sign was wrong[^\n]*"notify".*Nothing else is tested[^\n]*"escalate"`, s.OK("chain", "events", "--json"))
				assert.Equal(t, " M sum.js\n", s.sh(`git diff --exit-code; irin runs artifact $1 changes.patch | git apply; node sum.test.js; git status --short`))

				bill := s.model.Bill()
				assert.Equal(t, bill.Input+bill.Output, row.Run.Spent)
				assert.Zero(t, row.Run.Usage.Refused, printed)
				var told strings.Builder
				for _, request := range s.model.Requests() {
					told.Write(request.Body)
				}
				for _, phrase := range []string{"Fix the failing test.", "irin hand attach", "irin hand notify", "irin hand escalate"} {
					assert.True(t, strings.Contains(told.String(), phrase), "the model was not told %q", phrase) //nolint:testifylint // Contains would print it all.
				}
				assert.Empty(t, regexp.MustCompile(`"max_tokens":\d{6}`).FindString(told.String()), "a broken call would count at this cap")
				s.Nowhere(printed, key)
			})
		}
	}
}

func TestAnAgentsFailureIsAFailedRun(t *testing.T) {
	for name := range edits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, provider.Turns(provider.Turn{Status: 400, Text: "that model has retired"}))
			row, printed := s.run(testkit.Level(t), "--agent", name)
			assert.NotEqual(t, client.Acked, row.Status)
			assert.Regexp(t, name+" failed: .*that model has retired", row.Run.Reason, printed)
		})
	}
}

func TestALoopingAgentIsStoppedAtItsBudget(t *testing.T) {
	for name := range edits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, func(r provider.Request) provider.Turn {
				return provider.Turns(provider.Turn{Shell: fmt.Sprintf("echo %d >>steps", r.Step)})(r)
			}, "--budget", "80000", "--budget-unit", "tokens")
			row, printed := s.run(testkit.Level(t), "--agent", name, "--workspace")
			assert.EqualValues(t, "budget", *row.Run.EndCause, printed)
			bill := s.model.Bill()
			assert.LessOrEqual(t, bill.Input+bill.Output, int64(80000))
			assert.Contains(t, s.OK("runs", "artifact", s.id, "changes.patch"), "+0\n+1\n", "its work so far is kept")
		})
	}
}
