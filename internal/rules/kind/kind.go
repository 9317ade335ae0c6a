// Package kind is the registry of record kinds. The file that holds a kind's rule registers it from
// an init function, with [Define]. Another feature can react to the same kind with [After].
package kind

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A Rule is what [Define] and [After] registered for one kind.
type Rule interface {
	// New returns an empty body of the kind, to decode a record into.
	New() record.Body
	// Check refuses a body that is wrong whatever the state is.
	Check(record.Body) error
	// Apply runs the kind's own [Apply] on a body that passed Check, and then the side effects.
	Apply(table.Tables, record.Step, record.Body) error
}

// An Apply changes the tables by one record, or says why their state forbids it.
type Apply[B any] = func(table.Tables, record.Step, B) error

// pointer is satisfied by *B when B is a record's body.
type pointer[B any] interface {
	*B
	record.Body
}

type rule[B any, P pointer[B]] struct {
	check   func(P) error
	apply   Apply[P]
	effects []effect[P]
}

type effect[P any] struct {
	feature string
	run     Apply[P]
}

var rules = make(map[string]Rule, 64)

// Define registers the rule for the kind whose body is B. Either function may be nil. It panics if
// the kind has a rule already.
func Define[B any, P pointer[B]](check func(P) error, apply Apply[P]) {
	name := P(new(B)).Kind()
	if rules[name] != nil {
		panic("the record kind " + name + " is defined twice")
	}
	rules[name] = &rule[B, P]{check: check, apply: apply}
}

// After adds a feature's side effect to a kind that another package defines. The feature must import
// that package, so that it is initialised first; After panics otherwise. Side effects run after the
// kind's own apply, in the alphabetical order of the features, and each feature has at most one.
func After[B any, P pointer[B]](feature string, run Apply[P]) {
	name := P(new(B)).Kind()
	r, ok := rules[name].(*rule[B, P])
	if !ok {
		panic(feature + " must import the package that defines the record kind " + name)
	}
	i, found := slices.BinarySearchFunc(r.effects, feature, func(e effect[P], f string) int { return strings.Compare(e.feature, f) })
	if found {
		panic(feature + " has two side effects for the record kind " + name)
	}
	r.effects = slices.Insert(r.effects, i, effect[P]{feature, run})
}

// Find returns the rule of a kind, or an error if it has none.
func Find(name string) (Rule, error) {
	if r := rules[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("the record kind %q is unknown to this version of irin", name)
}

// Names returns every kind that has a rule, sorted.
func Names() []string { return slices.Sorted(maps.Keys(rules)) }

func (*rule[B, P]) New() record.Body { return P(new(B)) }

func (r *rule[B, P]) Check(body record.Body) error {
	typed, err := r.typed(body)
	if err != nil || r.check == nil {
		return err
	}
	return r.check(typed)
}

func (r *rule[B, P]) Apply(t table.Tables, step record.Step, body record.Body) error {
	typed, err := r.typed(body)
	if err == nil && r.apply != nil {
		err = r.apply(t, step, typed)
	}
	for i := 0; err == nil && i < len(r.effects); i++ {
		err = r.effects[i].run(t, step, typed)
	}
	return err
}

func (*rule[B, P]) typed(body record.Body) (P, error) {
	typed, ok := body.(P)
	if !ok {
		return nil, fmt.Errorf("the rule for %s records takes a %T, not a %T", body.Kind(), typed, body)
	}
	return typed, nil
}
