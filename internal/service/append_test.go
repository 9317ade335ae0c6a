package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

func (s *site) shortAndLong(edits ...edit) []client.Input {
	long := func(_ *directive.Order, p *fence.Proposal) { p.Job = strings.Repeat("Look \"here\".\n", 200) }
	return []client.Input{
		{Place: "short", Directive: must(json.Marshal(s.Directive("short", edits...).Signed()))(s.t)},
		{Place: "long", Directive: must(json.Marshal(s.Directive("long", append(edits, long)...).Signed()))(s.t)},
	}
}

// oneByOne counts in given how many of the items were asked for.
func oneByOne(items []client.Input, given *int) service.Inputs {
	return func(take func([]client.Input) error) error {
		for group := range slices.Chunk(items, 1) {
			*given++
			if err := take(group); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestARetryThatWasSignedAgainGetsTheFirstRows(t *testing.T) {
	s := newSite(t)
	first := must(client.Append.Do(t.Context(), s.operator, client.AppendRequest{Items: s.shortAndLong()}))(t)
	for _, row := range first.Rows {
		assert.Equal(t, s.show(client.Target{ID: row.ID.String()}).Row, row)
	}
	for _, delay := range []time.Duration{0, time.Second} {
		later := func(o *directive.Order, _ *fence.Proposal) { o.Created = o.Created.Add(delay) }
		streamed := s.operator.WithInputs(oneByOne(s.shortAndLong(later), new(int)))
		again := must(client.Append.Do(t.Context(), streamed, client.AppendRequest{}))(t)
		assert.Equal(t, client.Appended{Rows: first.Rows, Old: []int{0, 1}}, again)
	}
}

func TestARepeatIsKnownWhetherOrNotItIsStreamed(t *testing.T) {
	s := newSite(t)
	items, keyed := s.shortAndLong(), s.operator.WithIdempotencyKey("key")
	first := must(client.Append.Do(t.Context(), keyed, client.AppendRequest{Items: items, RequireNew: true}))(t)
	streamed := func(items []client.Input) (client.Appended, error) {
		return client.Append.Do(t.Context(), keyed.WithInputs(oneByOne(items, new(int))), client.AppendRequest{RequireNew: true})
	}
	assert.Equal(t, first, must(streamed(items))(t))
	_, err := streamed(items[:1])
	assert.ErrorContains(t, err, "used before, for another request")
}

func TestARevokedSignersBatchIsNotReadToItsEnd(t *testing.T) {
	s := newSite(t)
	items, given := slices.Repeat(s.shortAndLong(), 5), 0
	s.Seal(record.Revoke{KeyID: sig.KeyID(sig.Public(s.Signer))})
	_, err := client.Append.Do(t.Context(), s.operator.WithInputs(oneByOne(items, &given)), client.AppendRequest{})
	require.ErrorContains(t, err, "revoked")
	require.ErrorContains(t, err, "short: ")
	assert.Equal(t, 2, given)
}
