package kind_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

type (
	note   struct{ steps []string }
	orphan struct{}
)

func (note) Kind() string   { return "note" }
func (orphan) Kind() string { return "orphan" }

func step(name string) func(table.Tables, record.Step, *note) error {
	return func(_ table.Tables, _ record.Step, n *note) error {
		if slices.Contains(n.steps, name) {
			return errors.New("refused")
		}
		n.steps = append(n.steps, name)
		return nil
	}
}

func init() {
	kind.Define(nil, step("apply"))
	kind.After("b", step("b"))
	kind.After("a", step("a"))
}

func TestSideEffectsFollowInOrderUntilOneRefuses(t *testing.T) {
	rule, err := kind.Find("note")
	require.NoError(t, err)
	for refuser, want := range map[string][]string{"": {"apply", "a", "b"}, "apply": {}, "a": {"apply"}} {
		n := &note{steps: []string{refuser}}
		assert.Equal(t, refuser != "", rule.Apply(nil, record.Step{}, n) != nil)
		assert.Equal(t, want, n.steps[1:])
	}
	require.NoError(t, rule.Check(rule.New()))
	assert.Contains(t, kind.Names(), "note")
}

func TestAMistakeInRegisteringPanics(t *testing.T) {
	assert.PanicsWithValue(t, "the record kind note is defined twice", func() { kind.Define(nil, step("again")) })
	assert.PanicsWithValue(t, "a has two side effects for the record kind note", func() { kind.After("a", step("again")) })
	assert.PanicsWithValue(t, "a must import the package that defines the record kind orphan", func() { kind.After[orphan]("a", nil) })
}

func TestABodyWithNoRuleIsRefused(t *testing.T) {
	_, err := rules.Prepare(&orphan{})
	require.ErrorContains(t, err, `the record kind "orphan" is unknown`)
	require.ErrorContains(t, rules.Apply(nil, record.Step{}, &orphan{}), `the record kind "orphan" is unknown`)
	_, err = rules.Prepare(note{})
	require.ErrorContains(t, err, "takes a *kind_test.note, not a kind_test.note")
}
