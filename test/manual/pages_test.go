// Package manual_test holds the README, docs/, examples/ and the programs' help to the real binaries.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// files returns the texts of the repository's files that match, by their paths in it.
func files(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(testkit.Root(), pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[strings.TrimPrefix(path, testkit.Root()+"/")] = string(data)
		}
	}
	return texts
}

func pages(t *testing.T) map[string]string {
	t.Helper()
	return files(t, "README.md", "CHANGELOG.md", "docs/*.md", "testdata/*/README.md")
}

var (
	fenced  = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	link    = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func prose(page string) string { return fenced.ReplaceAllString(page, "") }

// anchors spells a page's headings as GitHub does.
func anchors(page string) (names []string) {
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	t.Parallel()
	all := pages(t)
	for name, page := range all {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchor := name, match[2]
			if strings.Contains(match[1], "://") {
				continue
			} else if match[1] != "" {
				target = filepath.Join(filepath.Dir(name), match[1])
			}
			_, err := os.Stat(filepath.Join(testkit.Root(), target))
			if assert.NoError(t, err, name) && anchor != "" {
				assert.Contains(t, anchors(all[target]), anchor, "%s links to %s", name, target)
			}
		}
	}
}

func TestTheREADMELinksToEveryPageAndExample(t *testing.T) {
	t.Parallel()
	readme := pages(t)["README.md"]
	for name := range files(t, "docs/*.md", "examples/*.sh", "examples/*/*.go") {
		assert.Contains(t, readme, "]("+name+")")
	}
}
