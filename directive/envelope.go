// Package directive signs work orders and checks them.
//
// A directive is a proposal that passed the fence, with its terms, signed:
//
//	{"envelope":{...},"signature":{"alg":"Ed25519","kid":"irin-v1-<16 hex>","value":"<base64>"}}
//
// value is the Ed25519 signature of the envelope's RFC 8785 bytes. It shows that the key's holder
// ordered the work: not that the order was wise, and not that any work was done.
//
// [Order.Sign] makes a directive. [Parse] reads one, and [Signed.Verify] checks its signature,
// the fence and its terms.
package directive

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
)

// Schema is the schema of every envelope.
const Schema = "irin.directive.payload.v1"

// An Envelope is what is signed: a proposal's keys, and what the signer added.
type Envelope struct {
	Audience          chain.Hash    `json:"audience"` // the ID of the one log that may take it
	Authority         string        `json:"authority"`
	CreatedAtMS       int64         `json:"created_at_ms"`
	ExpiresAtMS       int64         `json:"expires_at_ms"` // no claim from then on
	ID                ID            `json:"id"`
	InResponseTo      string        `json:"in_response_to"`
	Job               string        `json:"job,omitzero"`
	Rationale         string        `json:"rationale"`
	ReturnExpectation string        `json:"return_expectation,omitzero"`
	Schema            string        `json:"schema"`
	Scope             *fence.Scope  `json:"scope,omitzero"`
	StopCondition     string        `json:"stop_condition,omitzero"`
	Tenant            string        `json:"tenant"`
	Terms             Terms         `json:"terms"`
	Verdict           fence.Verdict `json:"verdict"`
}

// Allows reports whether the envelope's scope grants a verb.
func (e Envelope) Allows(verb fence.Action) bool {
	return e.Scope != nil && slices.Contains(e.Scope.AllowedActions, verb)
}

func (e Envelope) proposal() fence.Proposal {
	return fence.Proposal{
		Authority: e.Authority, InResponseTo: e.InResponseTo, Job: e.Job, Rationale: e.Rationale, Schema: e.Schema,
		ReturnExpectation: e.ReturnExpectation, Scope: e.Scope, StopCondition: e.StopCondition, Verdict: e.Verdict,
	}
}

// SameOrder reports whether two envelopes differ in nothing but when they were signed, as a retry
// does from the first try.
func (e Envelope) SameOrder(other Envelope) bool {
	shift := e.CreatedAtMS - other.CreatedAtMS
	other.CreatedAtMS += shift
	other.ExpiresAtMS += shift
	return reflect.DeepEqual(e, other)
}

var carrier = fence.Carrier{
	Schema:    Schema,
	TenantKey: "tenant",
	Keys:      []string{"audience", "created_at_ms", "expires_at_ms", "id", "terms"},
}

// ErrBadEnvelope is the cause when a directive is malformed in a way that is not the fence's to judge.
var ErrBadEnvelope = errors.New("bad directive")

// checkEnvelope is every check of an envelope but its signature. It refuses any bytes that are not canonical.
func checkEnvelope(data []byte) (Envelope, error) {
	var e Envelope
	err := canon.UnmarshalExact(data, &e)
	if err != nil || carrier.CheckDecoded(e.proposal(), e.Tenant, len(data)) != nil {
		// Only the bytes tell absent from null from the wrong type, which the fence's codes do.
		if _, refusal := carrier.Check(data); refusal != nil {
			return Envelope{}, refusal
		}
	}
	switch {
	case err != nil:
	case e.ID != NewID(e.Tenant, e.InResponseTo):
		err = fmt.Errorf("id %s does not follow from its tenant and in_response_to", e.ID)
	case e.CreatedAtMS < 0 || e.ExpiresAtMS <= e.CreatedAtMS || e.ExpiresAtMS > canon.MaxInt:
		err = errors.New("expires_at_ms must come after created_at_ms, and both be 0 to 2^53-1")
	default:
		err = e.Terms.Validate()
	}
	if err != nil {
		return Envelope{}, fmt.Errorf("%w: %w", ErrBadEnvelope, err)
	}
	return e, nil
}

// An ID names a directive. Its text is 32 hex digits.
type ID [16]byte

// NewID returns the ID of whatever answers inResponseTo for a tenant: the first half of the SHA-256
// of the RFC 8785 array ["irin.directive.id.v1", tenant, inResponseTo]. A retry thus has the same.
func NewID(tenant, inResponseTo string) ID {
	// Quoting fails only on invalid UTF-8, which the fence refuses.
	array, _ := jsontext.AppendQuote(append(make([]byte, 0, 128), `["irin.directive.id.v1",`...), tenant)
	array, _ = jsontext.AppendQuote(append(array, ','), inResponseTo)
	sum := chain.Sum(append(array, ']'))
	return ID(sum[:16])
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != 2*len(id) {
		return errors.New("an id is 32 hex digits")
	}
	_, err := hex.Decode(id[:], text)
	return err
}
