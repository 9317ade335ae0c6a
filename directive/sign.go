package directive

import (
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// Alg is the one signature algorithm.
const Alg = "Ed25519"

// A Signed is a directive as it travels. Nothing in it is to be believed before [Signed.Verify].
type Signed struct {
	Envelope  jsontext.Value `json:"envelope"` // in RFC 8785 form
	Signature Signature      `json:"signature"`
}

// A Signature is a signer's signature on an envelope.
type Signature struct {
	Alg   string `json:"alg"`
	KeyID string `json:"kid"`
	Value string `json:"value"` // base64
}

// KeyID returns the name by which signatures refer to a key.
func KeyID(key ed25519.PublicKey) string { return sig.KeyID(key) }

// An Order is what a signer adds to a proposal.
type Order struct {
	Tenant   string     // which the proposal's scope must name
	Audience chain.Hash // the ID of the one log that may take the directive
	Created  time.Time
	TTL      time.Duration
	Terms    Terms
}

// Sign makes a directive of p. It signs nothing that [Signed.Verify] would refuse, so p goes
// through the fence here whether or not it has before. The key is an [ed25519.PrivateKey], or any
// other signer with an Ed25519 key.
func (o Order) Sign(p fence.Proposal, key crypto.Signer) (Signed, error) {
	if p.Schema != fence.Schema {
		return Signed{}, &fence.Error{Code: fence.BadSchema, Message: "the proposal's schema must be " + fence.Schema}
	}
	envelope, err := canon.Marshal(Envelope{
		Audience:          o.Audience,
		Authority:         p.Authority,
		CreatedAtMS:       o.Created.UnixMilli(),
		ExpiresAtMS:       o.Created.UnixMilli() + o.TTL.Milliseconds(),
		ID:                NewID(o.Tenant, p.InResponseTo),
		InResponseTo:      p.InResponseTo,
		Job:               p.Job,
		Rationale:         p.Rationale,
		ReturnExpectation: p.ReturnExpectation,
		Schema:            Schema,
		Scope:             p.Scope,
		StopCondition:     p.StopCondition,
		Tenant:            o.Tenant,
		Terms:             o.Terms,
		Verdict:           p.Verdict,
	})
	if err != nil {
		return Signed{}, fmt.Errorf("%w: %w", ErrBadEnvelope, err)
	}
	if _, err := checkEnvelope(envelope); err != nil {
		return Signed{}, err
	}
	signature, err := sig.SignWith(key, envelope)
	if err != nil {
		return Signed{}, err
	}
	return Signed{Envelope: envelope, Signature: Signature{
		Alg:   Alg,
		KeyID: KeyID(sig.Public(key)),
		Value: base64.StdEncoding.EncodeToString(signature),
	}}, nil
}

// Parse reads a directive in any JSON spelling.
func Parse(data []byte) (Signed, error) {
	var s Signed
	var err error
	exact := canon.TryExact(data, &s) // as irin prints it
	if !exact {
		err = canon.Unmarshal(data, &s)
	}
	if err == nil && (s.Envelope.Kind() != '{' || s.Signature == Signature{}) {
		err = errors.New("it needs an envelope and a signature")
	}
	if err == nil && !exact {
		err = s.Envelope.Canonicalize(jsontext.AllowDuplicateNames(true)) // decoding has refused them
	}
	if err != nil {
		return Signed{}, fmt.Errorf("%w: %w", ErrBadEnvelope, err)
	}
	return s, nil
}

// ErrBadSignature is the cause when a directive's signature does not verify.
var ErrBadSignature = errors.New("the signature does not verify")

// Verify returns the envelope if key signed it, it passes the fence, and its ID and terms are
// sound. Whether its tenant and audience are the right ones, and whether it has expired, is the
// caller's to judge. An error is a [*fence.Error], or wraps [ErrBadSignature] or [ErrBadEnvelope].
func (s Signed) Verify(key ed25519.PublicKey) (Envelope, error) {
	value, ok := sig.DecodeBase64(s.Signature.Value, ed25519.SignatureSize)
	switch {
	case s.Signature.Alg != Alg:
		return Envelope{}, fmt.Errorf("%w: alg is %+.40q, not %s", ErrBadSignature, s.Signature.Alg, Alg)
	case s.Signature.KeyID != KeyID(key):
		return Envelope{}, fmt.Errorf("%w: it names the key %+.40q, not %s", ErrBadSignature, s.Signature.KeyID, KeyID(key))
	case !ok:
		return Envelope{}, fmt.Errorf("%w: its value is not 64 bytes in canonical base64", ErrBadSignature)
	case !sig.Verify(key, s.Envelope, value):
		return Envelope{}, fmt.Errorf("%w: the envelope is not what %s signed", ErrBadSignature, KeyID(key))
	}
	return checkEnvelope(s.Envelope)
}
