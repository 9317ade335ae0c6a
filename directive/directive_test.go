package directive_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gowebpki/jcs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
)

type edit = func(*directive.Order, *fence.Proposal)

func sign(change edit) (directive.Signed, error) {
	order, proposal := newOrder()
	change(&order, &proposal)
	return order.Sign(proposal, private)
}

func sound(t *testing.T, change edit) (directive.Signed, directive.Envelope) {
	t.Helper()
	signed, err := sign(change)
	require.NoError(t, err)
	envelope, err := signed.Verify(public)
	require.NoError(t, err)
	return signed, envelope
}

func asIs(*directive.Order, *fence.Proposal) {}

func TestAnyLanguageCanVerify(t *testing.T) {
	const awkward = "<&> \u2028 \x7f 😀"
	signed, envelope := sound(t, func(_ *directive.Order, p *fence.Proposal) { p.InResponseTo = awkward })
	canonical, err := jcs.Transform(signed.Envelope)
	require.NoError(t, err)
	value, err := base64.StdEncoding.DecodeString(signed.Signature.Value)
	require.NoError(t, err)
	assert.True(t, ed25519.Verify(public, canonical, value))
	assert.Equal(t, "irin-v1-"+chain.Sum(public).String()[:16], signed.Signature.KeyID)
	assert.Equal(t, chain.Sum([]byte(`["irin.directive.id.v1","acme","` + awkward + `"]`)).String()[:32], envelope.ID.String())
}

func TestSignRefusesWhatVerifyWould(t *testing.T) {
	for want, change := range map[string]edit{
		"disallowed verb": func(_ *directive.Order, p *fence.Proposal) { p.Scope.AllowedActions[0] = "write" },
		"schema":          func(_ *directive.Order, p *fence.Proposal) { p.Schema = directive.Schema },
		"orders no work":  func(_ *directive.Order, p *fence.Proposal) { p.Verdict = fence.Dismiss },
		"invalid UTF-8":   func(_ *directive.Order, p *fence.Proposal) { p.Job = "a\xff" },
		"scope.tenant":    func(o *directive.Order, _ *fence.Proposal) { o.Tenant = "globex" },
		"must come after": func(o *directive.Order, _ *fence.Proposal) { o.TTL = 0 },
		"too large":       func(o *directive.Order, _ *fence.Proposal) { o.Terms.Priority = 1 << 53 },
		"max-attempts":    func(o *directive.Order, _ *fence.Proposal) { o.Terms.MaxAttempts = 51 },
		"silence":         func(o *directive.Order, _ *fence.Proposal) { o.Terms.SilenceMS = 999 },
		"no budget":       func(o *directive.Order, _ *fence.Proposal) { o.Terms.BudgetUnit = "tokens" },
		"budget is":       func(o *directive.Order, _ *fence.Proposal) { o.Terms.Budget = -1 },
		"lane":            func(o *directive.Order, _ *fence.Proposal) { o.Terms.Lane = "fast" },
		"topic":           func(o *directive.Order, _ *fence.Proposal) { o.Terms.Topic = "" },
		"queue":           func(o *directive.Order, _ *fence.Proposal) { o.Terms.Queue = "a b" },
	} {
		_, err := sign(change)
		assert.ErrorContains(t, err, want)
	}
}

func TestSignedEnvelopeHasOneSpelling(t *testing.T) {
	signed, envelope := sound(t, asIs)
	for _, c := range [][2]string{
		{`"priority":0,`, ``}, {`"priority":0`, `"priority":null`}, {`"priority":0`, `"priority":0,"queue":""`},
		{`"priority":0`, `"priority": 0`}, {`"priority":0`, `"priority":0,"root":true`}, {`"priority":0`, `"priority":0.5`},
		{envelope.ID.String(), strings.ToUpper(envelope.ID.String())},
	} {
		other := signed
		other.Envelope = bytes.Replace(signed.Envelope, []byte(c[0]), []byte(c[1]), 1)
		other.Signature.Value = base64.StdEncoding.EncodeToString(ed25519.Sign(private, other.Envelope))
		_, err := other.Verify(public)
		assert.ErrorIs(t, err, directive.ErrBadEnvelope, "%q", c)
	}
}

func TestParse(t *testing.T) {
	signed, _ := sound(t, asIs)
	data, err := json.Marshal(signed)
	require.NoError(t, err)
	again, err := directive.Parse([]byte(strings.NewReplacer(`":`, "\" :\r\n", "/var", `\/\u0076ar`).Replace(string(data))))
	require.NoError(t, err)
	assert.Equal(t, signed, again)

	for _, bad := range []string{
		``, `null`, `{"envelope":{}}`, `{"envelope":[],"signature":{"alg":"x"}}`, string(data) + "{}",
		`{"extra":1,` + string(data[1:]), strings.Replace(string(data), `"job":`, `"job":"x","job":`, 1),
	} {
		_, err := directive.Parse([]byte(bad))
		assert.ErrorIs(t, err, directive.ErrBadEnvelope, bad)
	}
}

func TestOnlyTheTimeOfARetryMayDiffer(t *testing.T) {
	_, first := sound(t, asIs)
	same := func(change edit) bool {
		_, other := sound(t, change)
		return first.SameOrder(other)
	}
	assert.True(t, same(func(o *directive.Order, _ *fence.Proposal) { o.Created = o.Created.Add(time.Hour) }))
	assert.False(t, same(func(o *directive.Order, _ *fence.Proposal) { o.TTL *= 2 }))
	assert.False(t, same(func(o *directive.Order, _ *fence.Proposal) { o.Terms.Priority++ }))
	assert.False(t, same(func(_ *directive.Order, p *fence.Proposal) { p.Scope.Subject = "host-4" }))
}

// Verify judges the decoded envelope, and must agree with jcs and with the fence on the bytes.
func FuzzEnvelope(f *testing.F) {
	signed, err := sign(func(o *directive.Order, _ *fence.Proposal) { o.Terms.Budget = 5 })
	require.NoError(f, err)
	for _, c := range [][2]string{
		{"", ""}, {`"read"`, `"Read"`}, {`"Act"`, `"Dismiss"`}, {`"job":"`, `"job":"\u2028\u007f`}, {`"job":"`, `"job":"\u001f<`},
		{`"budget":5`, `"budget":9007199254740993`}, {`"priority":0`, `"priority":-0`}, {`"priority":0`, `"priority":0,"priority":0`},
		{`"subject":"`, `"subject":"","x":"`}, {`"tenant":"acme"}`, `"tenant":"globex"}`},
	} {
		f.Add(bytes.Replace(signed.Envelope, []byte(c[0]), []byte(c[1]), 1))
	}
	carrier := fence.Carrier{Schema: directive.Schema, TenantKey: "tenant", Keys: []string{"audience", "created_at_ms", "expires_at_ms", "id", "terms"}}
	f.Fuzz(func(t *testing.T, envelope []byte) {
		other := signed
		other.Envelope, other.Signature.Value = envelope, base64.StdEncoding.EncodeToString(ed25519.Sign(private, envelope))
		_, err := other.Verify(public)
		if _, refusal := carrier.Check(envelope); refusal != nil {
			require.Equal(t, refusal, err)
		}
		if err == nil {
			canonical, err := jcs.Transform(envelope)
			require.NoError(t, err)
			require.Equal(t, string(canonical), string(envelope))
		}
	})
}
