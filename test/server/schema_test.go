package server_test

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

type schema = jsonschema.Schema

// components gives each struct a schema under its name. jsonschema.For would inline them all, and
// follows encoding/json, where a nil slice is null.
type components map[string]*schema

func enum[T ~string](values ...T) *schema {
	s := &schema{Type: "string"}
	for _, value := range values {
		s.Enum = append(s.Enum, string(value))
	}
	return s
}

// listOf matches the name of a client.List.
var listOf = regexp.MustCompile(`^List\[.*\.(\w+)\]$`)

// publishedNames are those of the types that were renamed or moved after a release. Generated
// clients name their own types after the schemas, so a schema keeps its name.
var publishedNames = map[reflect.Type]string{
	reflect.TypeFor[client.DecideRequest](): "RuleRequest",
	reflect.TypeFor[client.Counts]():        "Counts",
	reflect.TypeFor[client.Memory]():        "Memory",
}

// typesByName finds two types with one name, of which the one that is met first would win.
var typesByName sync.Map

func (c components) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[jsontext.Value]():
		return &schema{Description: "Any JSON."}
	case reflect.TypeFor[client.Call]():
		return c.call()
	case reflect.TypeFor[any](): // which only the answer to a call is
		return c.callAnswer()
	case reflect.TypeFor[client.Quoted]():
		return c.of(reflect.TypeFor[string]())
	case reflect.TypeFor[chain.Hash]():
		return &schema{Type: "string", Pattern: "^[0-9a-f]{64}$"}
	case reflect.TypeFor[directive.ID]():
		return &schema{Type: "string", Pattern: "^[0-9a-f]{32}$"}
	case reflect.TypeFor[client.Status]():
		return enum(record.Statuses()...)
	case reflect.TypeFor[directive.Lane]():
		return enum(directive.Lanes()...)
	case reflect.TypeFor[record.TokenRole]():
		return enum(record.AsProducer, record.AsWorker, record.AsSentinel, record.AsAuditor, record.AsOperator)
	case reflect.TypeFor[record.Hand]():
		return enum(record.Free, record.Confined, record.Networked, record.Unconfined)
	case reflect.TypeFor[record.Level]():
		return enum(record.Namespaces, record.Landlock, record.NoSandbox)
	}
	switch t.Kind() {
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &schema{Type: "integer", Format: "int64"}
	case reflect.Pointer:
		return &schema{AnyOf: []*schema{c.of(t.Elem()), {Type: "null"}}}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &schema{Type: "string", ContentEncoding: "base64"}
		}
		return &schema{Type: "array", Items: c.of(t.Elem())}
	case reflect.Struct:
		return c.named(t)
	default:
		panic("no schema for " + t.String())
	}
}

func batchable() []*client.Spec {
	return slices.DeleteFunc(client.Specs(), func(op *client.Spec) bool { return !op.Batchable() })
}

// call is any one of the operations that a batch takes, with its own request.
func (c components) call() *schema {
	s := new(schema)
	for _, op := range batchable() {
		s.OneOf = append(s.OneOf, &schema{
			Type: "object", Properties: map[string]*schema{"op": enum(op.Name()), "request": c.of(op.Request)},
			Required: []string{"op"}, AdditionalProperties: &schema{Not: &schema{}},
		})
	}
	return s
}

func (c components) callAnswer() *schema {
	s, seen := &schema{Description: "What the call's own route answers."}, map[reflect.Type]bool{}
	for _, op := range batchable() {
		if !seen[op.Answer] {
			seen[op.Answer], s.AnyOf = true, append(s.AnyOf, c.of(op.Answer))
		}
	}
	return s
}

func (c components) named(t reflect.Type) *schema {
	name := listOf.ReplaceAllString(t.Name(), "${1}List")
	name = strings.ToUpper(name[:1]) + name[1:]
	if t.PkgPath() == reflect.TypeFor[record.File]().PkgPath() {
		name = "Record" + name // several have a namesake in client
	}
	name = cmp.Or(publishedNames[t], name)
	if first, _ := typesByName.LoadOrStore(name, t); first != t {
		panic("two types have the schema name " + name)
	}
	if c[name] == nil {
		c[name] = c.object(t)
	}
	return &schema{Ref: "#/components/schemas/" + name}
}

func (c components) object(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	// Others' clients may send more than irin reads.
	if !strings.HasSuffix(t.Name(), "Body") {
		s.AdditionalProperties = &schema{Not: &schema{}}
	}
	c.addFields(s, t)
	return s
}

func (c components) addFields(s *schema, t reflect.Type) {
	for field := range t.Fields() {
		name, omit, optional := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		if name == "" && field.Anonymous {
			c.addFields(s, field.Type)
			continue
		}
		if omit == "omitzero" && field.Type.Kind() == reflect.Pointer {
			field.Type = field.Type.Elem()
		}
		s.Properties[name] = c.of(field.Type)
		if r, ok := ranges[t][name]; ok {
			r.describe(s.Properties[name])
		}
		if !optional && !slices.Contains(s.Required, name) {
			s.Required = append(s.Required, name)
		}
	}
}
