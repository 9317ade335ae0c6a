package client_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
)

// inspect visits the syntax of the files that match a pattern.
func inspect(t *testing.T, pattern string, visit func(ast.Node)) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

// aliases returns the names of other packages, such as record.File, for which client has a name of its own.
func aliases(t *testing.T) map[string]bool {
	t.Helper()
	found := map[string]bool{}
	add := func(name *ast.Ident, value ast.Expr) {
		if selector, ok := value.(*ast.SelectorExpr); ok && name.IsExported() {
			if pkg, ok := selector.X.(*ast.Ident); ok {
				found[pkg.Name+"."+selector.Sel.Name] = true
			}
		}
	}
	inspect(t, "*.go", func(node ast.Node) {
		if spec, ok := node.(*ast.TypeSpec); ok && spec.Assign.IsValid() {
			add(spec.Name, spec.Type)
		}
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			add(spec.Names[0], spec.Values[0])
		}
	})
	return found
}

func TestAnotherModuleCanNameAllThatOperationsCarry(t *testing.T) {
	seen, internal := map[reflect.Type]bool{}, map[string]bool{}
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		if strings.Contains(typ.PkgPath(), "irin/internal/") {
			internal[path.Base(typ.PkgPath())+"."+typ.Name()] = true
		}
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			walk(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() {
					walk(field.Type)
				}
			}
		default:
		}
	}
	for _, spec := range client.Specs() {
		walk(spec.Request)
		walk(spec.Answer)
	}
	walk(reflect.TypeFor[client.Error]())

	// The constants of those types are needed too.
	for _, dir := range []string{"../internal/rules/record", "../internal/fault"} {
		pkg := path.Base(dir) + "."
		inspect(t, dir+"/*.go", func(node ast.Node) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if typ, ok := spec.Type.(*ast.Ident); ok && internal[pkg+typ.Name] {
					internal[pkg+spec.Names[0].Name] = true
				}
			}
		})
	}
	require.Subset(t, internal, map[string]bool{"record.Account": true, "record.Delivered": true, "fault.NotFound": true})
	named := aliases(t)
	for name := range internal {
		assert.True(t, named[name], "client has no name for %s", name)
	}
}
