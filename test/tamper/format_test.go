package tamper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// The example's bytes are fixed, so this also shows that what format 1 accepted stays accepted.
func TestWorkedExampleOfTheFormat(t *testing.T) {
	t.Parallel()
	needOutsidersTools(t)
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "format.md"))
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "## A worked example")
	block := func(language string) string {
		_, rest, found := strings.Cut(example, "```"+language+"\n")
		require.True(t, found, language)
		text, _, _ := strings.Cut(rest, "```")
		return text
	}
	sh := testkit.NewShell(t)
	require.NoError(t, os.WriteFile(filepath.Join(sh.Work, "chain.jsonl"), []byte(block("jsonl")), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(sh.Work, "log.pub"), []byte(block("pem")), 0o600))

	assert.Equal(t, testkit.Result{Stdout: block("text")}, sh.Finish(sh.Program("sh", "-ec", block("sh"))))
	assert.Contains(t, sh.OK("chain", "verify", "chain.jsonl", "--key", "log.pub"), "5 records")
}
