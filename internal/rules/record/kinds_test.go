package record_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/irin/irin/internal/rules" // registers the kinds
	"github.com/irin/irin/internal/rules/kind"
)

// This fails for a new body that has no kind.Define, or whose package internal/rules does not import.
func TestEveryBodyHasItsRule(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	found := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, m := range regexp.MustCompile(`func \((\w+)\) Kind\(\) string +\{ return "(.+)" \}`).FindAllStringSubmatch(string(source), -1) {
			rule, err := kind.Find(m[2])
			require.NoError(t, err)
			require.Equal(t, m[1], reflect.TypeOf(rule.New()).Elem().Name())
			found++
		}
	}
	require.Equal(t, len(kind.Names())-3, found, "all but genesis, key.rotate and torn, which package chain declares")
}
