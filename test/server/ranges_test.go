package server_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

// A span is the range of a number, or of the bytes of a text or the items of an array.
type span struct {
	least, most int64
	pattern     string
	lenient     bool // a value outside it is brought in, and not refused
	narrower    bool // the store's state may refuse a value inside it too
}

const narrowerNote = "What the directive has already may allow less."

func (r span) atBest() span {
	r.narrower = true
	return r
}

func (r span) clamped() span {
	r.lenient = true
	return r
}

func (r span) describe(s *schema) *schema {
	switch {
	case r.lenient:
		s.Description = fmt.Sprintf("Clamped to %d to %d.", r.least, r.most)
	case s.Type == "integer":
		s.Minimum, s.Maximum = new(float64(r.least)), new(float64(r.most))
		if r.narrower {
			s.Description = narrowerNote
		}
	case s.Type == "array":
		s.MinItems, s.MaxItems = new(int(r.least)), new(int(r.most))
	case r.pattern != "":
		s.Pattern, s.MaxLength = r.pattern, new(int(r.most))
	default:
		s.MinLength, s.MaxLength, s.Description = new(int(r.least)), new(int(r.most)), "The length is counted in bytes of UTF-8."
	}
	return s
}

var (
	pageLimit = span{least: 1, most: client.MaxPage}
	leaseSpan = span{least: guard.MinLease.Milliseconds(), most: guard.MaxLease.Milliseconds()}
	waitSpan  = span{most: client.MaxWait.Milliseconds()}.clamped()
	amount    = span{most: canon.MaxInt}
	tokens    = span{most: guard.MaxTokens}
	rate      = span{most: int64(guard.MaxRate)}
	reason    = span{least: 1, most: record.MaxReason}
	nameSpan  = span{most: 64, pattern: "^([A-Za-z0-9][A-Za-z0-9._-]*)?$"} // fence.ValidName, or empty for the default
	givenName = span{most: 64, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"}
)

// ranges are by the struct that declares each member.
var ranges = map[reflect.Type]map[string]span{
	reflect.TypeFor[client.Page]():               {"limit": pageLimit},
	reflect.TypeFor[client.AppendRequest]():      {"items": {least: 1, most: fence.MaxBatchItems}},
	reflect.TypeFor[client.BatchRequest]():       {"calls": {least: 1, most: client.MaxBatchCalls}},
	reflect.TypeFor[client.ClaimRequest]():       {"limit": pageLimit, "lease_ms": leaseSpan, "wait_ms": waitSpan, "estimate": amount, "topic": nameSpan},
	reflect.TypeFor[client.HeartbeatRequest]():   {"lease_ms": leaseSpan},
	reflect.TypeFor[client.NackRequest]():        {"reason": reason, "delay_ms": {most: outbox.MaxDelay.Milliseconds()}},
	reflect.TypeFor[client.ReleaseRequest]():     {"reason": reason},
	reflect.TypeFor[client.StopRequest]():        {"reason": reason},
	reflect.TypeFor[client.CancelRequest]():      {"reason": {most: record.MaxReason}},
	reflect.TypeFor[client.ShowRequest]():        {"wait_ms": waitSpan},
	reflect.TypeFor[client.ListRequest]():        {"topic": nameSpan},
	reflect.TypeFor[client.EventsRequest]():      {"wait_ms": waitSpan},
	reflect.TypeFor[client.LogRequest]():         {"offset": {most: record.MaxOutput}},
	reflect.TypeFor[client.PutDocRequest]():      {"text": {most: docs.MaxText}},
	reflect.TypeFor[client.TokenRequest]():       {"name": nameSpan},
	reflect.TypeFor[client.Speech]():             {"progress": {most: docs.MaxText}},
	reflect.TypeFor[client.Remember]():           {"text": {least: 1, most: docs.MaxMemory}},
	reflect.TypeFor[client.ReserveCallRequest](): {"input_tokens": tokens, "output_tokens": tokens, "wait_ms": waitSpan},
	reflect.TypeFor[guard.Tokens]():              {"input": tokens, "cache_read": tokens, "cache_write": tokens, "output": tokens},
	reflect.TypeFor[guard.Rates]():               {"input_micros": rate, "cache_read_micros": rate, "cache_write_micros": rate, "output_micros": rate},
	reflect.TypeFor[client.Say](): {
		"text": {most: record.MaxReason}, "spent": amount, "add_spent": amount, "quiet_for_ms": {most: directive.MaxCeiling.Milliseconds()},
	},
	// What an extension may add depends on what the directive has left, so these are only what is never exceeded.
	reflect.TypeFor[record.Extension](): {
		"attempts": amount.atBest(), "budget": amount.atBest(), "ttl_ms": amount.atBest(), "ceiling_ms": amount.atBest(),
		"silence_ms": span{most: directive.MaxCeiling.Milliseconds()}.atBest(),
	},
	reflect.TypeFor[record.Sentinel](): {
		"every_ms": {least: 1000, most: (24 * time.Hour).Milliseconds()}, "timeout_ms": {least: 1000, most: (10 * time.Minute).Milliseconds()},
		"name": givenName, "tenant": nameSpan,
	},
	reflect.TypeFor[record.Alarm]():           {"reason": reason, "id": {most: record.MaxName}},
	reflect.TypeFor[record.ArmKey]():          {"name": givenName},
	reflect.TypeFor[record.Disarm]():          {"reason": {most: record.MaxReason}},
	reflect.TypeFor[record.WriterClaim]():     {"holder": givenName},
	reflect.TypeFor[client.StageArmRequest](): {"window_ms": {least: 1000, most: guard.MaxArmWindow.Milliseconds()}},
	reflect.TypeFor[client.ObserveRequest]():  {"alarms": {most: escalation.MaxAlarms}},
	reflect.TypeFor[client.SettleRequest]():   {"reported_micros": {most: int64(spend.MaxCost)}},
	reflect.TypeFor[record.Account]():         {"report": {most: record.MaxInline}, "artifacts": {most: record.MaxArtifacts}},
	reflect.TypeFor[watchClaimBody]():         {"limit": pageLimit.clamped(), "claim_limit": pageLimit.clamped(), "lease_duration_ms": leaseSpan.clamped()},
	reflect.TypeFor[watchHeartbeatBody]():     {"extension_ms": leaseSpan.clamped()},
}

// edges returns the values at the ends of a published range, and those just past them.
func edges(s *schema) (within, outside []string) {
	text := func(n int) string { return strconv.Quote(strings.Repeat("x", n)) }
	switch {
	case s.Description == narrowerNote:
		return nil, []string{fmt.Sprint(int64(*s.Minimum) - 1), fmt.Sprint(int64(*s.Maximum) + 1)}
	case s.Minimum != nil:
		least, most := int64(*s.Minimum), int64(*s.Maximum)
		return []string{fmt.Sprint(least), fmt.Sprint(most)}, []string{fmt.Sprint(least - 1), fmt.Sprint(most + 1)}
	case s.MaxItems != nil:
		return nil, []string{"[" + strings.Repeat("{},", *s.MaxItems) + "{}]"}
	case s.MaxLength == nil:
		return nil, nil
	case s.Pattern != "":
		outside = append(outside, `"-x"`, `"x y"`)
	case *s.MinLength > 0:
		outside = append(outside, text(*s.MinLength-1))
	}
	return []string{text(*s.MaxLength)}, append(outside, text(*s.MaxLength+1))
}

// vary calls try with each change of an object that puts one member, at any depth, at an edge of its range.
func vary(t *testing.T, s *schema, object string, try func(path, changed string, within bool)) {
	t.Helper()
	s = published().Components.Schemas[strings.TrimPrefix(s.Ref, "#/$defs/")]
	var members map[string]jsontext.Value
	require.NoError(t, json.Unmarshal([]byte(object), &members))
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) { // add_spent must come before spent has reached its limit
		property := s.Properties[name]
		with := func(value string) string {
			changed := maps.Clone(members)
			changed[name] = jsontext.Value(value)
			return string(must(json.Marshal(changed))(t))
		}
		if property.Ref != "" && members[name] != nil {
			vary(t, property, string(members[name]), func(path, changed string, within bool) { try(name+"."+path, with(changed), within) })
		}
		if name == "progress" && members[name] == nil { // a speech has only one member
			continue
		}
		within, outside := edges(property)
		for _, value := range slices.Concat(within, outside) {
			try(fmt.Sprintf("%s=%.20s", name, value), with(value), slices.Contains(within, value))
		}
	}
}

func TestTheServerKeepsThePublishedRanges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	refusals, tried := []string{"400 out_of_range", "413 too_large"}, 0
	var later []func()
	s.tour(func(r request) reply {
		// The backlog takes a claim's request, and reads none of its numbers.
		if body := published().Paths[r.path]["post"].Body.Content[jsonType].Schema; body != nil && r.path != "/v1/outbox/backlog" {
			vary(t, body, r.body, func(path, changed string, within bool) {
				send := func() string { return s.send(r.withJSON(changed).with(client.SecretHeader, newSecret())).outcome() }
				switch tried++; {
				case !within:
					assert.Contains(t, refusals, send(), "%s %s", r.path, path)
				case !strings.HasPrefix(path, "offset="): // its range is for the end of the data
					later = append(later, func() { assert.NotContains(t, refusals, send(), "%s %s", r.path, path) })
				}
			})
		}
		return s.send(r)
	})
	// These may change the store, so they follow the tour.
	for _, check := range later {
		check()
	}
	assert.Greater(t, tried, 100)
}
