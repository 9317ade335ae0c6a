package fence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/text"
)

// A node is the part of JSON Schema 2020-12 that a proposal needs.
type node struct {
	Dialect     string           `json:"$schema,omitzero"`
	Title       string           `json:"title,omitzero"`
	Description string           `json:"description,omitzero"`
	Ref         string           `json:"$ref,omitzero"`
	Type        string           `json:"type,omitzero"`
	Enum        []string         `json:"enum,omitempty"`
	Pattern     string           `json:"pattern,omitzero"`
	Items       *node            `json:"items,omitzero"`
	MinItems    int              `json:"minItems,omitzero"`
	AnyOf       []*node          `json:"anyOf,omitempty"`
	Properties  map[string]*node `json:"properties,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Others      *bool            `json:"additionalProperties,omitzero"`
	If          *node            `json:"if,omitzero"`
	Then        *node            `json:"then,omitzero"`
	Else        *node            `json:"else,omitzero"`
	Defs        map[string]*node `json:"$defs,omitempty"`
}

// JSONSchema returns the JSON Schema of a proposal, for one tenant or with "" for any. It cannot say
// what is wrong with the JSON text itself, such as a duplicate key or its size, so it is an aid to
// writers and no substitute for [Check].
//
// The flat form is for models whose structured output takes no conditions or patterns: it requires
// every key, and so leaves it to the fence that a Dismiss has nulls and that no text is blank.
func JSONSchema(tenant string, flat bool) ([]byte, error) {
	words := func(about string) *node {
		if flat {
			return &node{Description: about, Type: "string"}
		}
		return &node{Description: about, Ref: "#/$defs/words"}
	}
	oneOf := func(values ...string) *node { return &node{Type: "string", Enum: values} }
	verbs := oneOf()
	for _, verb := range AllowedActions() {
		verbs.Enum = append(verbs.Enum, string(verb))
	}
	scope := object(map[string]*node{
		"tenant":          {Type: "string"},
		"subject":         words("What the job is about."),
		"allowed_actions": {Type: "array", Items: verbs, MinItems: 1},
	})
	if tenant != "" {
		scope.Properties["tenant"] = oneOf(tenant)
	}
	work := map[string]*node{
		"job":                words("The one job to do."),
		"stop_condition":     words("When the worker should stop."),
		"return_expectation": words("What the worker should hand in."),
		"scope":              scope,
	}
	root := object(map[string]*node{
		"schema":         oneOf(Schema),
		"authority":      oneOf(Authority),
		"verdict":        oneOf(string(Act), string(Dismiss)),
		"in_response_to": words("The ID of the event that this answers."),
		"rationale":      words("Why."),
	})
	root.Dialect, root.Title = "https://json-schema.org/draft/2020-12/schema", Schema
	root.Description = "A request for work. With the verdict Dismiss, job, stop_condition, return_expectation and scope are null."
	null, act, dismiss := &node{Type: "null"}, &node{Properties: map[string]*node{}}, &node{Properties: map[string]*node{}}
	for key, value := range work {
		root.Properties[key] = &node{AnyOf: []*node{value, null}}
		act.Properties[key], dismiss.Properties[key] = &node{Type: cmp.Or(value.Type, "string")}, null
	}
	if act.Required = slices.Sorted(maps.Keys(work)); flat {
		root.Required = slices.Sorted(maps.Keys(root.Properties))
	} else {
		root.If, root.Then, root.Else = &node{Properties: map[string]*node{"verdict": oneOf(string(Act))}}, act, dismiss
		root.Defs = map[string]*node{"words": {Type: "string", Pattern: "[^" + blankClass() + "]"}}
	}
	data, err := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
	return []byte(text.ASCIIJSON(string(data)) + "\n"), err
}

func object(properties map[string]*node) *node {
	return &node{Type: "object", Properties: properties, Required: slices.Sorted(maps.Keys(properties)), Others: new(false)}
}

// blankClass lists the characters that [Blank] passes over, as ranges of the characters themselves,
// since regular expressions agree on no way to name them.
func blankClass() string {
	var class strings.Builder
	blank := func(r rune) bool { return Blank(string(r)) }
	for r := rune(0); r <= lastBlank; r++ {
		if first := r; blank(r) {
			for blank(r + 1) {
				r++
			}
			fmt.Fprintf(&class, "%c-%c", first, r)
		}
	}
	return class.String()
}

const lastBlank = 0xe0fff // the end of the tags and variation selectors
