package postgres_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
)

// A step is what a client asked about one directive, and what it was told.
type step struct {
	verb, id, handle string

	refusal  fault.Code
	status   client.Status // of a show
	attempts int64         // of a show or a claim
}

// standing is a directive in a store that serves one request at a time, and whose leases never lapse.
type standing struct {
	status   client.Status // empty before it is appended
	holder   string
	attempts int64
}

// after returns the standing that a step leaves, and whether that store could have answered so.
func (d standing) after(s step) (standing, bool) {
	switch {
	case s.verb == "append":
		return standing{status: client.Staged}, d.status == "" && s.refusal == ""
	case d.status == "":
		return d, s.refusal == fault.NotFound
	case s.verb == "show":
		return d, s.status == d.status && s.attempts == d.attempts
	case s.verb == "claim" && d.status == client.Staged:
		return standing{client.Claimed, s.handle, d.attempts + 1}, s.refusal == "" && s.attempts == d.attempts+1
	case s.verb == "claim", d.status == client.Acked:
		return d, s.refusal == fault.NotActionable
	case s.handle != d.holder:
		return d, s.refusal == fault.InvalidHandle
	case s.verb == "ack":
		d.status, d.holder = client.Acked, ""
	case s.verb == "nack":
		d.status, d.holder = client.Staged, ""
	}
	return d, s.refusal == ""
}

//nolint:forcetypeassert // The history holds nothing else.
var outbox = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byID := map[string][]porcupine.Operation{}
		for _, op := range history {
			id := op.Input.(step).id
			byID[id] = append(byID[id], op)
		}
		return slices.Collect(maps.Values(byID))
	},
	Init: func() any { return standing{} },
	Step: func(state, input, _ any) (bool, any) {
		next, ok := state.(standing).after(input.(step))
		return ok, next
	},
}

func TestTheModelSeesFaults(t *testing.T) {
	t.Parallel()
	appended, claimed := step{verb: "append"}, step{verb: "claim", handle: "a", attempts: 1}
	for fault, steps := range map[string][]step{
		"":              {appended, claimed, {verb: "ack", handle: "a"}, {verb: "show", status: client.Acked, attempts: 1}},
		"two holders":   {appended, claimed, {verb: "claim", handle: "b", attempts: 2}},
		"a lost append": {appended, {verb: "show", refusal: fault.NotFound}},
		"a lost ack":    {appended, claimed, {verb: "ack", handle: "a"}, {verb: "show", status: client.Claimed, attempts: 1}},
		"a stale ack":   {appended, claimed, {verb: "nack", handle: "a"}, {verb: "ack", handle: "a"}},
	} {
		var history []porcupine.Operation
		for i, s := range steps {
			history = append(history, porcupine.Operation{Input: s, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		assert.Equal(t, fault == "", porcupine.CheckOperations(outbox, history), fault)
	}
}
