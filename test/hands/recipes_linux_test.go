package hands

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// agent stands in for a model's CLI. Its result is the job that its prompt names.
const agent = `#!/bin/sh
[ "$1" = --stream ] && [ "$API_KEY" = key ] || exit 1
echo '{"text":"thinking"}'
echo '{"tokens":700}'
echo "{\"tokens\":900,\"result\":\"$(sed -n 's/^Job: *//p')\"}"
`

func TestTheManualsRecipes(t *testing.T) {
	t.Parallel()
	if testkit.Demoted() {
		t.Skip("this user may not be able to read the manual")
	}
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "hands.md"))
	require.NoError(t, err)
	recipes := regexp.MustCompile("(?s)### (.*?)\n.*?```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	results := []struct {
		needs, report string
		spent         int64
	}{{"sh", "1 left to do\n", 0}, {"python3", "7 words\n", 2}, {"jq", "Summarize the notes.\n", 900}}
	require.Len(t, recipes, len(results))

	for i, want := range results {
		t.Run(recipes[i][1], func(t *testing.T) {
			s := newSite(t)
			testkit.Need(t, want.needs)
			s.write("notes.txt", "the disk is full\nTODO find why\n")
			// A file written by this process could be busy, open in a child that was forked meanwhile.
			s.Start(s.Program("install", "-D", s.write("agent", agent), "../bin/some-agent")).Exits(0)
			s.Env = append(s.Env, "API_KEY=key")
			s.Start(s.Program("sh", "-ec", `PATH=$PATH:$HOME/bin; `+recipes[i][2])).Exits(0)
			runs := s.runs()
			require.Len(t, runs, 1)
			assert.Equal(t, []any{want.report, want.spent}, []any{runs[0].Account.Report, runs[0].Spent})
		})
	}
}
