package irin

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

var verifyCommand = &command{
	Use:     "verify [FILE...]",
	Summary: "check signed directives, rows or receipts, offline",
	About: `It checks each signature and the fence. The signers to trust are those that --key names, or else
those enrolled in the store. A valid signature shows who ordered the work: not that the order
was right, and not that any work was done. A row's status and account are not signed.

A receipt is checked against a log key instead, and the answer says what it proves. Only
--checkpoint or --policy shows that it is not from a forked history.`,
	Example: `irin verify order.json --key signer.pub
irin verify receipt.json --key log.pub --checkpoint kept.checkpoint`,
	Flags: []flag{checkpointFlag, backend.PolicyFlag},
	Run: standalone(func(s *session) error {
		if i := slices.IndexFunc(s.Args, isFolder); i >= 0 {
			return fault.Errorf(fault.Usage, "%s is a folder, and `irin verify` takes files of directives or receipts", s.Args[i]).
				WithHint("`irin chain verify` audits a bundle.")
		}
		v := &verifier{session: s, trusted: sync.OnceValues(s.signers), options: sync.OnceValues(s.receiptOptions)}
		batch := &fence.Batch{MaxObject: receipt.MaxSize, Inspect: v.take}
		defer limitHeap()()
		err := s.readBatch(batch)
		if len(batch.Items) == 0 && fault.Is(err, fault.Code(fence.MalformedJSON)) {
			return fault.Classify(err).WithHint("Give signed directives, rows or receipts. A checkpoint goes to `irin chain verify --checkpoint`.")
		}
		if err != nil || *v.first == aReceipt {
			return err
		}
		err = verifiedColumns.printSome(s, v.results)
		if !s.WantsJSON() {
			s.Printf("This shows who ordered the work: not that the order was right, or that any work was done.")
		}
		return err
	}),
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

var verifiedColumns = columns[verified]{"ID,SIGNATURE,SIGNER,TENANT,EXPIRES (UTC)", func(v verified) []string {
	return []string{shortID(v.ID), "valid", v.KeyID, v.Tenant, text.Minute(v.ExpiresAtMS)}
}}

// These are far more than a row or a directive has, however it is spelled and however long its history.
const (
	maxRow         = 4 << 20
	maxRowElements = 20_000
)

// A verifier checks the input of `irin verify` as it is read, and keeps only the results.
type verifier struct {
	*session
	first   *shape // of the first item, which says how all are checked
	trusted func() ([]client.Key, error)
	options func() (verify.ReceiptOptions, error)
	results []verified
}

func (v *verifier) take(items []fence.Item) error {
	defer clear(items)
	if v.first == nil {
		v.first = new(shapeOf(items[0].Data))
	}
	switch *v.first {
	case aChain:
		return fault.Errorf(fault.Usage, "`irin verify` does not take a chain").WithHint("%s", aChain.hint())
	case aReceipt:
		return v.verifyReceipts(items)
	default:
		if checkpointFlag.IsSet() || backend.PolicyFlag.IsSet() {
			return fault.Errorf(fault.Usage, "only a receipt can be held to --checkpoint or --policy, and this is none").
				WithHint("`irin chain prove ID --checkpoint FILE` makes one.")
		}
		return v.takeDirectives(items)
	}
}

func (v *verifier) takeDirectives(items []fence.Item) error {
	signers, err := v.trusted()
	if err != nil {
		return err
	}
	results, err := parallel.Map(items, func(item fence.Item) (verified, error) {
		result, err := v.verifyOne(item.Data, signers)
		return result, item.Place.Wrap(err)
	})
	if err != nil && *v.first == aProposal {
		return fault.Classify(err).WithHint("%s", aProposal.hint())
	}
	v.results = append(v.results, results...)
	return err
}

// signers returns the keys that --key names, or else the store's signers.
func (s *session) signers() ([]client.Key, error) {
	if chainFlag.IsSet() || len(backend.KeyFlag.Value()) == 0 {
		return s.ownKeys(record.Signer)
	}
	trusted, err := backend.TrustedKeys()
	var signers []client.Key
	for _, key := range trusted {
		signers = append(signers, client.Key{KeyID: directive.KeyID(key), Public: key, Status: client.KeyActive})
	}
	return signers, err
}

func (s *session) verifyOne(data []byte, signers []client.Key) (verified, error) {
	signed, row, err := parseSigned(data)
	if err != nil {
		return verified{}, err
	}
	i := slices.IndexFunc(signers, func(k client.Key) bool { return k.KeyID == signed.Signature.KeyID })
	if i < 0 {
		return verified{}, fault.Errorf(fault.UnknownKey, "it is signed by %+.40q, which is not a key to trust",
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
func (s *session) checkStanding(key client.Key, signed directive.Signed, order directive.Envelope) error {
	if key.Status == client.KeyActive && key.Covers(order.Tenant) {
		return nil
	}
	entry, err := client.Show.Do(s.Ctx, s.conn, client.ShowRequest{Target: client.Target{ID: order.ID.String()}})
	if err == nil && bytes.Equal(entry.Row.Envelope, signed.Envelope) {
		return nil
	}
	return fault.Errorf(fault.UnknownKey,
		"the key %s is revoked or not enrolled for this tenant, and the directive is not on the chain", key.KeyID)
}

// parseSigned reads a directive, alone or in its row.
func parseSigned(data []byte) (directive.Signed, *client.Row, error) {
	if len(data) > maxRow {
		return directive.Signed{}, nil, fault.Errorf(fault.TooLarge, "the object is over 4 MiB, which no directive or row is")
	}
	if shapeOf(data) != aRow {
		signed, err := directive.Parse(data)
		return signed, nil, err
	}
	row := new(client.Row)
	err := canon.UnmarshalBounded(data, row, maxRowElements)
	if err == nil && len(data) > fence.MaxReply && !jsontext.Value(data).IsValid() { // the batch has checked a shorter one
		err = jsontext.ErrDuplicateName
	}
	if err != nil {
		return directive.Signed{}, nil, fault.Errorf(fault.BadEnvelope, "not a row: %v", err)
	}
	err = row.Envelope.Canonicalize()
	return row.Signed(), row, err
}
