package rules

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
)

func TestEveryKindAndMemberIsInTheFormat(t *testing.T) {
	page, err := os.ReadFile("../../docs/format.md")
	require.NoError(t, err)
	rows, inKinds := map[string]string{}, false // kind → what its row says of the body
	for line := range strings.Lines(string(page)) {
		if inKinds = line == "| Kind | Body | Rule |\n" || inKinds && line[0] == '|'; inKinds && strings.HasPrefix(line, "| `") {
			cells := strings.Split(line, " | ")
			for kind := range strings.SplitSeq(cells[0], ",") {
				rows[strings.Trim(kind, "| `")] = strings.ReplaceAll(cells[1], "?", "")
			}
		}
	}
	for kind, rule := range byKind {
		body, ok := rows[kind]
		assert.True(t, ok, "docs/format.md has no row for %s", kind)
		for _, field := range reflect.VisibleFields(reflect.TypeOf(rule.empty()).Elem()) {
			// The page gives id and after once, for all records about a directive.
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && name != "id" && name != "after" {
				assert.Contains(t, body, "`"+name+"`", "the row of %s", kind)
			}
		}
	}
	assert.Len(t, rows, len(byKind), "a row names a kind that does not exist")
}

func TestEveryKindIsInAFrozenStore(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/format-*/store/" + chain.ChainFile)
	require.NoError(t, err)
	frozen := map[string]bool{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(data)) {
			r, err := chain.Parse([]byte(strings.TrimSuffix(line, "\n")))
			require.NoError(t, err)
			frozen[r.Kind] = true
		}
	}
	for kind := range byKind {
		assert.True(t, frozen[kind], "no store in testdata has a %s record; add another, and change none that is there", kind)
	}
}
