package rules

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/kind"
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
	for _, name := range kind.Names() {
		rule, err := kind.Find(name)
		require.NoError(t, err)
		body, ok := rows[name]
		assert.True(t, ok, "docs/format.md has no row for %s", name)
		for _, field := range reflect.VisibleFields(reflect.TypeOf(rule.New()).Elem()) {
			// The page gives id and after once, for all records about a directive.
			if member, _, _ := strings.Cut(field.Tag.Get("json"), ","); member != "" && member != "-" && member != "id" && member != "after" {
				assert.Contains(t, body, "`"+member+"`", "the row of %s", name)
			}
		}
	}
	assert.Len(t, rows, len(kind.Names()), "a row names a kind that does not exist")
}
