package record

import (
	"bytes"
	"crypto/ed25519"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
)

// Directive puts a signed directive on the chain. It carries the signer's key, so that the
// signature can be checked without any state.
type Directive struct {
	Envelope  jsontext.Value      `json:"envelope"`
	Key       ed25519.PublicKey   `json:"key"`
	Signature directive.Signature `json:"signature"`

	// Order is Envelope, decoded by the rule.
	Order directive.Envelope `json:"-"`
}

// Signed returns the directive as it was handed in.
func (d *Directive) Signed() directive.Signed {
	return directive.Signed{Envelope: d.Envelope, Signature: d.Signature}
}

// The envelope is most of the body, and its rule reads it through. So the body is built and taken apart around it.
const openEnvelope = `{"envelope":`

// afterEnvelope is the members that follow the envelope.
type afterEnvelope struct {
	Key       ed25519.PublicKey   `json:"key"`
	Signature directive.Signature `json:"signature"`
}

// Encode returns the body's JSON, which is canonical if its envelope is.
func (d *Directive) Encode() ([]byte, error) {
	rest, err := json.Marshal(afterEnvelope{d.Key, d.Signature})
	if err != nil {
		return nil, err
	}
	rest[0] = ','
	return slices.Concat([]byte(openEnvelope), d.Envelope, rest), nil
}

// Split is the reverse of [Directive.Encode], and reports whether it found canonical JSON around the envelope.
// The envelope then points into body, and may be any bytes until the rule has decoded it.
func (d *Directive) Split(body []byte) bool {
	body, opens := bytes.CutPrefix(body, []byte(openEnvelope))
	signature := max(0, bytes.LastIndexByte(body, '{'))
	end := bytes.LastIndexByte(body[:signature], '}') + 1
	members, follow := bytes.CutPrefix(body[end:], []byte(","))
	var rest afterEnvelope
	if !opens || !follow || !canon.TryExact(slices.Concat([]byte("{"), members), &rest) {
		return false
	}
	d.Envelope, d.Key, d.Signature = slices.Clip(body[:end]), rest.Key, rest.Signature
	return true
}

// Share makes the envelope a slice of the body's canonical JSON, so that a large batch keeps only
// one copy of it in memory.
func (d *Directive) Share(encoded []byte) {
	d.Envelope = slices.Clip(encoded[len(openEnvelope):][:len(d.Envelope)])
}
