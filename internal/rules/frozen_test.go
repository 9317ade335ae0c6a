package rules

import (
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
)

// neverWritten are members of a shared type that one kind has no use for.
var neverWritten = []string{"carry.hour/spending/day"}

// authorForms are the forms of the member "by", as [authorForm] spells them.
var authorForms = []string{
	"unknown", "irin", "test", "token",
	"user uid", "user name", "user uid, login uid", "user uid, login name", "user name, login uid", "user name, login name",
}

// A change to a body can break the stores that users have only where no frozen store would show it.
func TestEveryKindAndMemberIsInAFrozenStore(t *testing.T) {
	frozen := frozenPaths(t)
	wanted := slices.Clone(authorForms)
	for _, name := range kind.Names() {
		rule, err := kind.Find(name)
		require.NoError(t, err)
		wanted = append(wanted, typePaths(name, reflect.TypeOf(rule.New()))...)
	}
	wanted = append(wanted, typePaths("directive/envelope", reflect.TypeFor[directive.Envelope]())...)
	for _, path := range neverWritten {
		assert.Contains(t, wanted, path)
		assert.False(t, frozen[path], "%s is written after all", path)
	}
	missing := slices.DeleteFunc(wanted, func(path string) bool { return frozen[path] || slices.Contains(neverWritten, path) })
	assert.Empty(t, strings.Join(missing, " "), "no store in testdata has these; add another, and change none that is there")
}

// typePaths returns path, and the path of each member that a value of the type can have, at any depth.
func typePaths(path string, of reflect.Type) []string {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	paths := []string{path}
	if of.Kind() != reflect.Struct || of.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return paths
	}
	for _, field := range reflect.VisibleFields(of) {
		member, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && member != "-" && (member != "" || !field.Anonymous) {
			paths = append(paths, typePaths(path+"/"+member, field.Type)...)
		}
	}
	return paths
}

// frozenPaths returns the kinds, the members and the forms of author that the frozen stores have.
func frozenPaths(t *testing.T) map[string]bool {
	t.Helper()
	open, _ := filepath.Glob("../../testdata/format-*/store/" + chain.ChainFile)
	closed, _ := filepath.Glob("../../testdata/format-*/store/archive/*/" + chain.ChainFile)
	found := map[string]bool{}
	for _, file := range append(open, closed...) {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range strings.Lines(string(data)) {
			r, err := chain.Parse([]byte(strings.TrimSuffix(line, "\n")))
			require.NoError(t, err)
			author, err := record.ParseAuthor(r.By)
			require.NoError(t, err)
			found[authorForm(author)] = true
			var body any
			require.NoError(t, json.Unmarshal(r.Body, &body))
			notePaths(found, r.Kind, body)
		}
	}
	return found
}

func notePaths(found map[string]bool, path string, value any) {
	found[path] = true
	switch value := value.(type) {
	case map[string]any:
		for member, inner := range value {
			notePaths(found, path+"/"+member, inner)
		}
	case []any:
		for _, item := range value {
			notePaths(found, path, item)
		}
	}
}

func authorForm(a record.Author) string {
	known := func(u *record.User) string {
		if u.Name == "" {
			return "uid"
		}
		return "name"
	}
	switch {
	case a.Login != nil:
		return "user " + known(a.User) + ", login " + known(a.Login)
	case a.User != nil:
		return "user " + known(a.User)
	}
	return string(a.Kind)
}
