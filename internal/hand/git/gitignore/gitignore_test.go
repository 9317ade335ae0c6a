package gitignore_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/irin/irin/internal/hand/git/gitignore"
	"github.com/irin/irin/internal/testkit"
)

func TestRulesMatchAsInGit(t *testing.T) {
	testkit.Need(t, "git")
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	dir := t.TempDir()
	git := func(t require.TestingT, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	git(t, "init", "-q")
	var files []string
	for _, folder := range []string{"", "a/", "b/", "a/a/", "a/b/", "a/b/a/", "ab/"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, folder), 0o755))
		for _, name := range []string{"c", "ac", "a.c", "c ", "-", "]", "[", "!c", "#", "*", `\`, "1", "é"} {
			files = append(files, folder+name)
			require.NoError(t, os.WriteFile(filepath.Join(dir, folder+name), nil, 0o644))
		}
	}
	token := rapid.SampledFrom([]string{
		"a", "b", "c", "*", "/", "a", "c", "*", "/", "/**/", "/**", "?", "!", "#", " ", `\`, ".", "-", "[", "]", "\r", "é",
		"[a-c]", "[!a]", "[^/]", "[]a]", "[a-]", `[\]]`, "[c-a]", "[[:digit:]]", "[[:punct:]a]", "[[:odd:]]", "[[:a]", "[:",
	})
	// Git takes "a**/b" for "a" and then "**/b", against its manual. That is not copied.
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "**/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(token, 1, 4).Draw(t, "tokens"), "")
	}).Filter(func(line string) bool { return !strings.Contains(strings.ReplaceAll("/"+line, "/**", ""), "**") })

	rapid.Check(t, func(t *rapid.T) {
		rules := map[string]*gitignore.Rules{}
		var outer *gitignore.Rules
		for _, folder := range []string{"", "a/"} {
			text := []byte(rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.Join(rapid.SliceOfN(line, 0, 5).Draw(t, "lines"), "\n"))
			require.NoError(t, os.WriteFile(filepath.Join(dir, folder, ".gitignore"), text, 0o644))
			outer = outer.With(folder, text)
			rules[folder] = outer
		}
		ignores := func(path string, isDir bool) bool {
			if strings.HasPrefix(path, "a/") {
				return rules["a/"].Ignores(path, isDir)
			}
			return rules[""].Ignores(path, isDir)
		}
		seen := strings.Split(git(t, "ls-files", "-z", "--others", "--exclude-standard"), "\x00")
		for _, file := range files {
			ignored := ignores(file, false)
			for above := filepath.Dir(file); above != "."; above = filepath.Dir(above) {
				ignored = ignored || ignores(above, true)
			}
			require.Equal(t, !slices.Contains(seen, file), ignored, file)
		}
	})
}

// With a matcher that goes back to each wildcard, these would never end.
func TestHostileRulesEnd(t *testing.T) {
	rules := new(gitignore.Rules).With("", []byte(strings.Repeat("*a", 100)+"b\n"+strings.Repeat("**/a/", 50)+"b\n["+strings.Repeat("[:", 100_000)+"]"))
	assert.False(t, rules.Ignores(strings.Repeat("a/", 100)+strings.Repeat("a", 255), false))
	assert.Same(t, rules, rules.With("a/", make([]byte, gitignore.MaxSize)))
}
