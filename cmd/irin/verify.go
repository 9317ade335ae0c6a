package main

import (
	"bytes"
	"crypto/ed25519"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/canon"
	"github.com/irin/irin/internal/parallel"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/text"
)

var verifyCommand = &command{
	Name:    "verify",
	Args:    "[FILE...]",
	Summary: "check signed directives, rows or receipts, offline",
	About: `It checks each signature and the fence. The signers to trust are those that --key names, or else
those enrolled in the store. A valid signature shows who ordered the work: not that the order
was right, and not that any work was done. A row's status and account are not signed.

A receipt is checked against a log key instead, and the answer says what it proves.`,
	Example: "irin verify order.json --key signer.pub",
	Run:     alone(runVerify),
}

// A verified is a directive whose signature holds.
type verified struct {
	OK          bool         `json:"ok"`
	ID          directive.ID `json:"id"`
	Tenant      string       `json:"tenant"`
	KeyID       string       `json:"kid"`
	Audience    chain.Hash   `json:"audience"`
	ExpiresAtMS int64        `json:"expires_at_ms"`
}

var verifiedColumns = columns[verified]{"ID,SIGNATURE,SIGNER,TENANT,EXPIRES", func(v verified) []string {
	return []string{v.ID.String(), "valid", v.KeyID, v.Tenant, text.Time(v.ExpiresAtMS)}
}}

func runVerify(s *session) error {
	// A receipt grows with its directive's history.
	batch := &fence.Batch{MaxObject: 64 << 20}
	err := s.readBatch(batch)
	if len(batch.Items) > 0 && shapeOf(batch.Items[0].Data) == aChain {
		return api.Errorf(api.Usage, "`irin verify` does not take a chain").WithHint("%s", aChain.hint())
	}
	if len(batch.Items) == 0 && api.Is(err, api.Code(fence.MalformedJSON)) {
		return api.Classify(err).WithHint("Give signed directives, rows or receipts. A checkpoint goes to `irin chain verify --checkpoint`.")
	}
	if err != nil {
		return err
	}
	if shapeOf(batch.Items[0].Data) == aReceipt {
		return s.verifyReceipts(batch.Items)
	}
	signers, err := s.signers()
	if err != nil {
		return err
	}
	results, err := parallel.Map(batch.Items, func(item fence.Item) (verified, error) {
		result, err := s.verifyOne(item.Data, signers)
		return result, item.Place.Wrap(err)
	})
	if err != nil {
		return redirect(err, batch, aProposal)
	}
	err = verifiedColumns.printSome(s, results)
	if !s.On("json") {
		s.Printf("This shows who ordered the work: not that the order was right, or that any work was done.")
	}
	return err
}

// signers returns the keys that --key names, or else the store's signers.
func (s *session) signers() ([]api.Key, error) {
	if s.Given("chain") || len(s.Strings("key")) == 0 {
		return s.ownKeys(record.Signer)
	}
	trusted, err := s.TrustedKeys()
	return asSigners(trusted), err
}

func asSigners(keys []ed25519.PublicKey) (signers []api.Key) {
	for _, key := range keys {
		signers = append(signers, api.Key{KeyID: directive.KeyID(key), Public: key, Status: api.KeyActive})
	}
	return signers
}

func (s *session) verifyOne(data []byte, signers []api.Key) (verified, error) {
	signed, row, err := parseSigned(data)
	if err != nil {
		return verified{}, err
	}
	i := slices.IndexFunc(signers, func(k api.Key) bool { return k.KeyID == signed.Signature.KeyID })
	if i < 0 {
		return verified{}, api.Errorf(api.UnknownKey, "it is signed by %+.40q, which is not a key to trust",
			signed.Signature.KeyID).
			WithHint("Name the signer's public key with --key; a store's own is keys/signer.pub.")
	}
	order, err := signed.Verify(signers[i].Public)
	if err == nil && row != nil {
		err = row.Agrees(order)
	}
	if err == nil {
		err = s.scope().Admits(order.Tenant)
	}
	if err == nil {
		err = s.checkStanding(signers[i], signed, order)
	}
	return verified{true, order.ID, order.Tenant, signed.Signature.KeyID, order.Audience, order.ExpiresAtMS}, err
}

// checkStanding refuses what a key may no longer sign, unless the chain took it while it could.
func (s *session) checkStanding(key api.Key, signed directive.Signed, order directive.Envelope) error {
	if key.Status == api.KeyActive && key.Covers(order.Tenant) {
		return nil
	}
	entry, err := s.ops.Show(s.Ctx, api.ShowRequest{Target: api.Target{ID: order.ID.String()}})
	if err == nil && bytes.Equal(entry.Row.Envelope, signed.Envelope) {
		return nil
	}
	return api.Errorf(api.UnknownKey,
		"the key %s is revoked or not enrolled for this tenant, and the directive is not on the chain", key.KeyID)
}

// parseSigned reads a directive, alone or in its row.
func parseSigned(data []byte) (directive.Signed, *api.Row, error) {
	if shapeOf(data) != aRow {
		signed, err := directive.Parse(data)
		return signed, nil, err
	}
	row := new(api.Row)
	if err := json.Unmarshal(data, row); err != nil {
		return directive.Signed{}, nil, api.Errorf(api.BadEnvelope, "not a row: %v", canon.Explain(err))
	}
	err := row.Envelope.Canonicalize()
	return row.Signed(), row, err
}
