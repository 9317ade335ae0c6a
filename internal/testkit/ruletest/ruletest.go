// Package ruletest runs table tests of the rules over tables in memory, with no store and no clock.
// A [Case] prepares a [Scene] and names one more record, which the rules must accept or refuse.
package ruletest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Setup adds sound records to a scene, and returns the record that is to be tested.
type Setup = func(*Scene) record.Body

// Only is the setup that adds nothing.
func Only(body record.Body) Setup { return func(*Scene) record.Body { return body } }

// A Case is a row of a table test.
type Case struct {
	name        string
	setup       Setup
	code        fault.Code // empty if the record is accepted
	cause       string
	writersOnly bool
	then        []func(*Scene)
}

// Accepted is a case whose record is accepted, after which the checks must hold.
func Accepted(name string, setup Setup, checks ...func(*Scene)) Case {
	return Case{name: name, setup: setup, then: checks}
}

// Refused is a case whose record is refused with the code, and a message that contains cause.
func Refused(name string, code fault.Code, cause string, setup Setup) Case {
	return Case{name: name, setup: setup, code: code, cause: cause}
}

// RefusedIfNew is a case whose record a writer refuses but an audit accepts, as a release wrote such records.
func RefusedIfNew(name string, code fault.Code, cause string, setup Setup) Case {
	return Case{name: name, setup: setup, code: code, cause: cause, writersOnly: true}
}

// Run runs each case twice: as a writer does, with views, and as an audit does, without.
func Run(t *testing.T, cases ...Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name+"/writer", func(t *testing.T) { c.run(t, true) })
		t.Run(c.name+"/audit", func(t *testing.T) { c.run(t, false) })
	}
}

func (c Case) run(t *testing.T, writer bool) {
	s := newScene(t, writer)
	err := s.Try(c.setup(s))
	if c.code != "" && (writer || !c.writersOnly) {
		require.ErrorContains(t, err, c.cause)
		assert.Equal(t, c.code, fault.Classify(err).Code)
		return
	}
	require.NoError(t, err)
	for _, check := range c.then {
		check(s)
	}
}
