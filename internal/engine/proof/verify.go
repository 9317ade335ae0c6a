package proof

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

// A Finding is what a receipt proves.
type Finding struct {
	OK            bool               `json:"ok"`
	ID            directive.ID       `json:"id"`
	LogID         chain.Hash         `json:"log_id"`
	Origin        string             `json:"origin"`
	Test          bool               `json:"test,omitzero"`
	Records       int64              `json:"records"` // in the chain, at the checkpoint
	Envelope      directive.Envelope `json:"envelope"`
	AppendedAtMS  int64              `json:"appended_at_ms"` // by the log's clock; the envelope's time is the signer's word
	SignerID      string             `json:"kid"`
	Revoked       []string           `json:"revoked,omitempty"` // the IDs of its keys that were revoked after they signed
	Status        record.Status      `json:"status"`
	AsOfMS        int64              `json:"as_of_ms"` // the time of the directive's last record
	Attempts      int64              `json:"attempts"`
	Hand          record.Hand        `json:"hand,omitzero"` // of the latest run
	HandVouchedBy record.Voucher     `json:"hand_vouched_by,omitzero"`
	Provenance    client.Provenance  `json:"worker_provenance"`
	Account       *record.Account    `json:"account"`
	Proven        []string           `json:"proven"`
	NotProven     []string           `json:"not_proven"`
}

// VerifyReceipt checks a receipt against log keys that the caller trusts. It needs no store: the
// rules are replayed over the receipt's records, and the status and provenance follow from that.
func VerifyReceipt(data []byte, trusted ...ed25519.PublicKey) (*Finding, error) {
	r, err := ParseReceipt(data)
	if err == nil && r.Schema != ReceiptSchema {
		err = fmt.Errorf("its schema is %+.40q, not %s", r.Schema, ReceiptSchema)
	}
	v := &replay{tables: index.Scratch(false), finding: Finding{ID: r.ID}}
	if err == nil {
		err = v.run(&r, trusted)
	}
	if err != nil {
		return nil, fault.Errorf(fault.BadReceipt, "the receipt does not verify: %v", err)
	}
	return &v.finding, nil
}

type replay struct {
	tables  *index.Index
	logKeys []ed25519.PublicKey
	seqs    []int64
	finding Finding
}

func (v *replay) run(r *Receipt, trusted []ed25519.PublicKey) error {
	c, err := ParseCheckpoint([]byte(r.Checkpoint))
	if err != nil {
		return err
	}
	for i, included := range r.Records {
		if err := v.take(included, c); err != nil {
			return fmt.Errorf("its record %d: %w", i+1, err)
		}
	}
	seq := outbox.Find(v.tables, r.ID)
	if seq == 0 {
		return fmt.Errorf("it does not hold directive %s", r.ID)
	}
	if err := v.checkKeys(r, c, trusted); err != nil {
		return err
	}
	v.finding.Records = c.Size
	v.conclude(outbox.Load(v.tables, seq, v.finding.AsOfMS))
	return nil
}

// checkKeys follows the log from a trusted key to the one that signed the checkpoint. Each key
// before the last has sealed the record that names its successor, so none is merely named.
func (v *replay) checkKeys(r *Receipt, c Checkpoint, trusted []ed25519.PublicKey) error {
	if !slices.ContainsFunc(v.logKeys, func(key ed25519.PublicKey) bool {
		return slices.ContainsFunc(trusted, func(t ed25519.PublicKey) bool { return key.Equal(t) })
	}) {
		return errors.New("the key to trust is not a log key of its log (a signer's key is not enough)")
	}
	last := v.logKeys[len(v.logKeys)-1]
	if signed, err := c.SignedBy(last); err != nil || !signed || c.Origin != v.finding.Origin {
		return errors.Join(err, errors.New("its checkpoint is not signed by the log's key"))
	}
	message, err := choiceMessage(r.ID, c.Root, v.seqs)
	if err == nil && !sig.Verify(last, message, r.Signature) {
		return errors.New("its records are not those that the log key chose: one was taken out or put in")
	}
	return err
}

func (v *replay) take(included Included, c Checkpoint) error {
	line, err := canon.Normalize(included.Record)
	if err != nil {
		return err
	}
	r, err := chain.Parse(line)
	if err != nil {
		return err
	}
	if n := len(v.seqs); n == 0 && r.Seq != 0 || n > 0 && r.Seq <= v.seqs[n-1] {
		return errors.New("it is out of order, or the genesis record is missing")
	}
	if tlog.CheckRecord(included.Proof, c.Size, c.Root, r.Seq, tlog.RecordHash(line)) != nil {
		return errors.New("it is not in the checkpoint's chain: it or its proof was changed")
	}
	v.seqs = append(v.seqs, r.Seq)
	body, err := rules.Check(&r)
	if err != nil {
		return err
	}
	if err := v.note(&r, body, chain.Sum(line)); err != nil {
		return err
	}
	if err := rules.Apply(v.tables, record.Step{Seq: r.Seq, At: r.At, Excerpt: true}, body); err != nil {
		return err
	}
	lineindex.Note(v.tables, &chain.Entry{Record: r, Hash: chain.Sum(line)})
	return nil
}

// note learns what the rules do not keep, and refuses a record that has no place in a receipt.
func (v *replay) note(r *chain.Record, body record.Body, hash chain.Hash) error {
	f := &v.finding
	switch body := body.(type) {
	case *chain.Genesis:
		f.LogID, f.Origin, f.Test = hash, body.Origin, body.Test
		settings.SetLogID(v.tables, hash)
		return v.followKey(r)
	case *chain.Rotate:
		return v.followKey(r)
	case *record.Enroll:
		return nil
	case *record.Revoke:
		f.Revoked = append(f.Revoked, body.KeyID)
		return nil
	case *record.Directive:
		f.Envelope, f.SignerID = body.Order, body.Signature.KeyID
	case *record.Ack:
		f.Account = &body.Account
	case *record.OperatorAck:
		f.Account = &body.Account
	}
	id, ok := record.About(body)
	f.AsOfMS = r.At
	if !ok || id != f.ID {
		return fmt.Errorf("a %s record is not about directive %s", r.Kind, f.ID)
	}
	return nil
}

func (v *replay) followKey(r *chain.Record) error {
	var current ed25519.PublicKey
	if n := len(v.logKeys); n > 0 {
		current = v.logKeys[n-1]
	}
	sealer, next, err := r.Keys(current)
	if err == nil && !r.SealedBy(sealer) {
		return errors.New("it names a log key, but the key before did not seal it")
	}
	v.logKeys = append(v.logKeys, next)
	return err
}

func (v *replay) conclude(it outbox.Item) {
	f := &v.finding
	f.OK, f.Status, f.Attempts, f.AppendedAtMS = true, it.Status, it.Run.Attempt, it.AppendedAt
	if it.Run.Attempt > 0 {
		f.Hand, f.HandVouchedBy = it.Run.Hand, it.Run.Voucher()
	}
	f.Provenance = client.Provenance{Status: it.Provenance(), FabricationGuard: true}
	f.Proven = []string{
		"an enrolled signer signed this directive, and it passes the fence",
		"these records are in the log, with none of the directive's left out between them but heartbeats",
	}
	if it.Provenance() != guard.Unavailable {
		f.Proven = append(f.Proven, it.Provenance().Meaning())
	}
	f.NotProven = []string{
		"that any work was done or the account is true: signed is not done",
		"that any time is right: each is the word of the log's clock, or of the signer's",
		"that nothing came later: a receipt ends at its checkpoint",
		"that the rest of the log keeps the rules, or that others were shown the same log",
	}
}
