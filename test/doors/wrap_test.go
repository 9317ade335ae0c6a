package doors

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/testkit"
)

// This file is a signer and a writer that go around the fence. They work on text, because irin's
// own encoders refuse what they have to write.

// swapSchemas goes both ways, so that a proposal with an envelope's schema stays wrong.
var swapSchemas = strings.NewReplacer(fence.Schema, directive.Schema, directive.Schema, fence.Schema)

var envelopeKeys = []string{"audience", "created_at_ms", "expires_at_ms", "id", "tenant", "terms"}

type members map[string]jsontext.Value

// losesItsFault reports whether the case is refused for a key that an envelope does have, or as a
// wrapper, which an envelope is not.
func (tr trial) losesItsFault() bool {
	if strings.HasPrefix(tr.ReasonSubstring, "jq -r") {
		return true
	}
	var m members
	return json.Unmarshal(tr.Input(), &m) == nil && slices.ContainsFunc(envelopeKeys, func(key string) bool { return m[key] != nil })
}

// A forged is a directive whose envelope may be any text.
type forged struct{ envelope, signature string }

// directives signs each proposal of the case with the store's enrolled key. It returns none if
// there is no object to sign, as in empty input or a reply with two proposals.
func (tr trial) directives(t *testing.T, forge *testkit.Forge) (all []forged) {
	t.Helper()
	for _, item := range tr.items {
		var m members
		require.NoError(t, json.Unmarshal(item.Data, &m))
		if _, err := fence.Check(item.Data, tr.Tenant); err == nil {
			maps.DeleteFunc(m, func(_ string, v jsontext.Value) bool { return v.Kind() == 'n' })
		}
		var inResponseTo string
		_ = json.Unmarshal(m["in_response_to"], &inResponseTo) // it may be of the wrong type on purpose
		maps.Copy(m, signersPart(t, forge, tr.Tenant, inResponseTo))
		envelope, err := canon.Normalize([]byte(marshal(t, m)))
		require.NoError(t, err)
		all = append(all, sign(t, forge, string(envelope)))
	}
	// An object that is not well formed keeps its fault behind the signer's keys.
	if rest, ok := bytes.CutPrefix(tr.Input(), []byte("{")); ok && all == nil && tr.Code == fence.MalformedJSON && !isReply(rest) {
		own := strings.TrimSuffix(marshal(t, signersPart(t, forge, tr.Tenant, "")), "}")
		all = append(all, sign(t, forge, own+","+string(rest)))
	}
	return all
}

func isReply(text []byte) bool {
	return bytes.Contains(text, []byte("```")) || bytes.Contains(text, []byte("think>"))
}

func signersPart(t *testing.T, forge *testkit.Forge, tenant, inResponseTo string) members {
	t.Helper()
	value := func(v any) jsontext.Value { return jsontext.Value(marshal(t, v)) }
	return members{
		"audience": value(forge.LogID), "created_at_ms": value(forge.Now), "expires_at_ms": value(forge.Now + directive.DefaultTTL.Milliseconds()),
		"id": value(directive.NewID(tenant, inResponseTo)), "tenant": value(tenant), "terms": value(directive.DefaultTerms()),
	}
}

func sign(t *testing.T, forge *testkit.Forge, envelope string) forged {
	t.Helper()
	envelope = swapSchemas.Replace(envelope)
	return forged{envelope, marshal(t, directive.Signature{
		Alg: directive.Alg, KeyID: directive.KeyID(sig.Public(forge.Signer)),
		Value: base64.StdEncoding.EncodeToString(ed25519.Sign(forge.Signer, []byte(envelope))),
	})}
}

func jsonLines(directives []forged) string {
	var b strings.Builder
	for _, d := range directives {
		fmt.Fprintf(&b, `{"envelope":%s,"signature":%s}`+"\n", d.envelope, d.signature)
	}
	return b.String()
}

// seal returns the chain start with a correctly sealed commit for each directive.
func seal(t *testing.T, forge *testkit.Forge, start []byte, directives []forged) string {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(string(start), "\n"), "\n")
	for _, d := range directives {
		open := fmt.Sprintf(`{"at":%d,"body":{"envelope":%s,"key":%s,"signature":%s},"kind":"directive","prev":"%x","seq":%d`,
			forge.Now, d.envelope, marshal(t, sig.Public(forge.Signer)), d.signature, sha256.Sum256([]byte(lines[len(lines)-1])), len(lines))
		lines = append(lines, open+`,"sig":`+marshal(t, ed25519.Sign(forge.LogKey, []byte(open+"}")))+"}")
	}
	return strings.Join(lines, "\n") + "\n"
}

func marshal(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}
