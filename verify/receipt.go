package verify

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

// These types are shared with package client, which also has the constants for a Status.
type (
	// A Status is "staged", "claimed", "acked", "returned", "dismissed", "expired" or "cancelled".
	Status = record.Status
	// A HandKind is the kind of worker that a run had: "free", "confined", "confined_net" or "unconfined".
	HandKind = record.Hand
	// A Voucher is whose word the kind of hand rests on: "claimer" or "worker_key".
	Voucher = record.Voucher
	// An Account is what a worker turned in: a Report, or a ReportFile if it is long, and any Artifacts.
	Account = record.Account
	// An Artifact is a [File] with a Name.
	Artifact = record.Artifact
	// A File is evidence that is kept beside the chain. A record holds its SHA256 and its Size.
	File = record.File
)

// A Finding is what a receipt proves. Its JSON is that of `irin verify --json`.
type Finding struct {
	OK            bool               `json:"ok"`
	ID            directive.ID       `json:"id"`
	LogID         chain.Hash         `json:"log_id"`
	Origin        string             `json:"origin"`
	Test          bool               `json:"test,omitzero"`  // the log's clock and keys may be made up
	Records       int64              `json:"records"`        // in the chain, at the checkpoint
	Envelope      directive.Envelope `json:"envelope"`       // what was ordered
	AppendedAtMS  int64              `json:"appended_at_ms"` // by the log's clock; the envelope's time is the signer's word
	SignerID      string             `json:"kid"`
	Revoked       []string           `json:"revoked,omitempty"` // the IDs of its keys that were revoked after they signed
	Status        Status             `json:"status"`
	AsOfMS        int64              `json:"as_of_ms"` // the time of the directive's last record
	Attempts      int64              `json:"attempts"`
	Hand          HandKind           `json:"hand,omitzero"` // of the latest run
	HandVouchedBy Voucher            `json:"hand_vouched_by,omitzero"`
	Run           *Run               `json:"run,omitzero"` // the latest
	EarlierRuns   []Run              `json:"earlier_runs,omitempty"`
	Provenance    Provenance         `json:"worker_provenance"`
	Account       *Account           `json:"account"`             // nil unless it is acked
	Dropped       []Drop             `json:"dropped,omitempty"`   // the files that its records name, and the operator has given up
	History       []Deed             `json:"history"`             // a token has only its ID, since a receipt holds no record of tokens
	Checkpoint    *Coverage          `json:"checkpoint,omitzero"` // by the longest of [ReceiptOptions.Checkpoints]
	Witnessed     *WitnessedCoverage `json:"witnessed,omitzero"`  // with a policy that has a quorum
	Proven        []string           `json:"proven"`
	NotProven     []string           `json:"not_proven"`
}

// A Deed is a record's Seq, AtMS and Kind, and the author that it is By. It may have a Reason, or the name that a
// claimer gave itself as its Worker.
type Deed = record.Deed

// Provenance says how much is known about who did the work.
type Provenance struct {
	Status           guard.Provenance `json:"status"`
	FabricationGuard bool             `json:"fabrication_guard"` // always true: the status is derived, never claimed
}

// Receipt checks what `irin chain prove` printed. One of the trusted keys must be, or once have been,
// its log's key. The rules are replayed over the receipt's records, and the finding follows from that.
func Receipt(data []byte, trusted ...ed25519.PublicKey) (*Finding, error) {
	return ReceiptWith(data, ReceiptOptions{Keys: trusted})
}

// ReceiptOptions say what a receipt is held to.
type ReceiptOptions struct {
	// Keys are trusted, as by [Receipt]. If there are none, those of the policy's logs are.
	Keys []ed25519.PublicKey
	// Checkpoints are the auditor's own. The receipt must prove that its chain begins with that of each, or
	// it fails with [NoProof], [ChainRewritten] or [OtherLog]. They may be older than some or all of the
	// directive's records, so look at [Finding.Checkpoint] before relying on those.
	Checkpoints []Checkpoint
	// Policy, if set, demands that a quorum of its witnesses has seen the directive's first record at least.
	// [Finding.Witnessed] says which others they saw.
	Policy *Policy
}

// ReceiptWith is [Receipt] for an auditor who does not trust the holder of the log key to keep one history.
func ReceiptWith(data []byte, options ReceiptOptions) (*Finding, error) {
	if len(options.Keys) == 0 && options.Policy != nil {
		options.Keys = options.Policy.Keys()
	}
	v := &replay{tables: index.Scratch(false), grants: map[int64]*Grant{}, outputs: map[int64]record.Output{}}
	if err := v.run(data, options.Keys); err != nil {
		return nil, errorf(BadReceipt, "the receipt does not verify: %v", err)
	}
	if err := v.holdTo(options.Checkpoints); err != nil {
		return nil, err
	}
	if err := v.holdToPolicy(options.Policy, options.Checkpoints); err != nil {
		return nil, err
	}
	return &v.finding, nil
}

// A replay is one call of [Receipt].
type replay struct {
	tables  *index.Index
	logKeys []ed25519.PublicKey // in the order in which the log had them
	seqs    []int64             // of the records so far
	grants  map[int64]*Grant    // by seq
	outputs map[int64]record.Output
	calls   bool         // it has a grant that lets a run call models
	steps   []step       // the directive's own records
	proven  []Checkpoint // the receipt's own, and then those that its chain begins with
	finding Finding
}

func (v *replay) run(data []byte, trusted []ed25519.PublicKey) error {
	r, err := receipt.Parse(data)
	if err != nil {
		return err
	}
	if r.Schema != receipt.Schema {
		return fmt.Errorf("its schema is %+.40q, not %s", r.Schema, receipt.Schema)
	}
	c, err := ParseCheckpoint([]byte(r.Checkpoint))
	if err != nil {
		return err
	}
	v.finding.ID, v.finding.Records = r.ID, c.Size
	for i, included := range r.Records {
		if err := v.apply(included, c); err != nil {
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
	v.conclude(outbox.Load(v.tables, seq, v.finding.AsOfMS))
	return v.checkEarlier(c, r.Earlier)
}

// checkKeys follows the log from a trusted key to the one that signed the checkpoint. Each key
// before the last has sealed the record that names its successor, so none is merely named.
func (v *replay) checkKeys(r receipt.Receipt, c Checkpoint, trusted []ed25519.PublicKey) error {
	if !slices.ContainsFunc(v.logKeys, func(key ed25519.PublicKey) bool {
		return slices.ContainsFunc(trusted, func(t ed25519.PublicKey) bool { return key.Equal(t) })
	}) {
		return errors.New("the key to trust is not a log key of its log (a signer's key is not enough)")
	}
	last := v.logKeys[len(v.logKeys)-1]
	const unsigned = "its checkpoint is not signed by the log's key"
	if err := c.Verify(last); fault.Is(err, BadSignature) {
		return fmt.Errorf("%w\n%s", err, unsigned)
	} else if err != nil || c.Origin != v.finding.Origin {
		return errors.New(unsigned)
	}
	message, err := receipt.Message(r.ID, c.Root, v.seqs)
	if err == nil && !sig.Verify(last, message, r.Signature) {
		return errors.New("its records are not those that the log key chose: one was taken out or put in")
	}
	return err
}

// apply checks that a record is in the checkpoint's chain, and that the rules allow it.
func (v *replay) apply(included receipt.Included, c Checkpoint) error {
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
	if err := rules.Apply(v.tables, record.Step{Seq: r.Seq, At: r.At, By: r.By, Excerpt: true}, body); err != nil {
		return err
	}
	lineindex.Note(v.tables, &chain.Entry{Record: r, Hash: chain.Sum(line)})
	v.noteStep(&r, body)
	return nil
}

// note adds a record to the finding, and refuses one that does not belong in this receipt.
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
	case *record.Drop: // Its rule refuses a file that the receipt does not name.
		f.Dropped = append(f.Dropped, body.At(r.Seq, r.At))
		return nil
	case *record.Directive:
		f.Envelope, f.SignerID = body.Order, body.Signature.KeyID
	case *record.Granted:
		v.grants[r.Seq] = &body.Grant
		v.calls = v.calls || len(body.Grant.API) > 0
	case *record.Output:
		v.outputs[r.Seq] = *body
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
	by, err := record.ParseAuthor(r.By)
	if deed := (Deed{Seq: r.Seq, AtMS: r.At, Kind: r.Kind, By: by}); deed.Explain(body) {
		f.History = append(f.History, deed)
	}
	return err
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
	v.describeRuns(&it)
	f.Provenance = Provenance{Status: it.Provenance(), FabricationGuard: true}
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
		"who made each record: that is the word of the log key's holder, and a worker's name is its own",
		"that nothing came later: a receipt ends at its checkpoint",
		"that the rest of the log keeps the rules, or that others were shown the same log",
	}
	if len(f.Dropped) > 0 {
		f.NotProven = append(f.NotProven, "what the dropped files held: only their hashes are left")
	}
	if v.calls {
		f.Proven[1] += " and model calls"
		f.NotProven = append(f.NotProven, "that a run made no more model calls: its usage is the total in the last that is shown")
	}
	if it.Run.GrantSeq != 0 {
		f.NotProven = append(f.NotProven, "that the program ran as its grant says: the log has only its supervisor's word")
	}
}
