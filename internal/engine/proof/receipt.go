package proof

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// ReceiptSchema is the schema of every receipt.
const ReceiptSchema = "irin.receipt.v1"

// A Receipt is one directive's records, the key records that they need, and proof that each is in
// the chain of a checkpoint. It holds nothing of any other directive.
type Receipt struct {
	Schema     string       `json:"schema"`
	ID         directive.ID `json:"id"`
	Checkpoint string       `json:"checkpoint"`
	Records    []Included   `json:"records"`
	// Signature is the log key's, on the choice of records. A directive's records link to each other,
	// but nothing else would miss a revocation, a heartbeat or the last record.
	Signature []byte `json:"signature"`
}

// Included is a record, and its RFC 6962 inclusion proof.
type Included struct {
	Record jsontext.Value   `json:"record"`
	Proof  tlog.RecordProof `json:"proof"`
}

// MaxReceipt is the most bytes that a receipt may have as it is written. It grows with its
// directive's history.
const MaxReceipt = 64 << 20

// maxIncluded leaves room for the longest record with every character escaped, and its proof.
const maxIncluded = 7 * chain.MaxLine

// ParseReceipt reads a receipt without believing it. It stops at the first thing that is not a record
// with a proof, so its memory is in proportion to data.
func ParseReceipt(data []byte) (r Receipt, err error) {
	// The search for repeated names takes ten times their size, so it waits until all is known to be small.
	err = canon.Explain(json.Unmarshal(data, &r, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true),
		json.WithUnmarshalers(json.UnmarshalFunc(parseIncluded))))
	if err == nil {
		err = canon.Explain(jsontext.NewDecoder(bytes.NewBuffer(data)).SkipValue())
	}
	return r, err
}

func parseIncluded(data []byte, included *Included) error {
	if len(data) > maxIncluded {
		return errors.New("it is longer than any record")
	}
	if err := canon.Unmarshal(data, included); err != nil {
		return err
	}
	if included.Record == nil || slices.Contains(included.Proof, tlog.Hash{}) {
		return errors.New("it is not a record with a proof")
	}
	line, err := canon.Normalize(included.Record)
	if err == nil {
		_, err = chain.ParseFrame(line)
	}
	return err
}

func choiceMessage(id directive.ID, root tlog.Hash, seqs []int64) ([]byte, error) {
	return canon.Marshal(struct {
		ID     directive.ID `json:"id"`
		Root   string       `json:"root"`
		Schema string       `json:"schema"`
		Seqs   []int64      `json:"seqs"`
	}{id, root.String(), ReceiptSchema, seqs})
}

// NewReceipt proves a directive under a checkpoint of the chain as it stands in tx.
func NewReceipt(tx *store.Tx, it *outbox.Item, c Checkpoint, key ed25519.PrivateKey) (*Receipt, error) {
	seqs, err := choose(tx, it)
	if err != nil {
		return nil, err
	}
	r := &Receipt{Schema: ReceiptSchema, ID: it.ID, Checkpoint: string(c.Note)}
	for _, seq := range seqs {
		proof, err := tlog.ProveRecord(c.Size, seq, tree{tx})
		if err != nil {
			return nil, err
		}
		r.Records = append(r.Records, Included{Record: tx.Line(seq), Proof: proof})
	}
	message, err := choiceMessage(it.ID, c.Root, seqs)
	r.Signature = sig.Sign(key, message)
	return r, err
}

// choose returns the records that a replay of the directive needs, in order.
func choose(tx *store.Tx, it *outbox.Item) (seqs []int64, err error) {
	addKey := func(id string) {
		k, _ := keys.Find(tx, id)
		seqs = append(seqs, k.Records...)
	}
	addKey(it.Signer)
	next := tx.Tip().Records
	err = tx.WalkBack(it.Last, func(seq int64, body record.Body) bool {
		// Of heartbeats in a row only the last matters, since each restates the lease. With none, it is seq again.
		seqs, next = append(seqs, seq, outbox.RecordBefore(tx, it.Seq, next)), seq
		if ack, ok := body.(*record.Ack); ok && ack.Statement != nil {
			addKey(sig.KeyID(ack.Statement.Key))
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, k := range keys.Named(tx, string(keys.Log)) {
		if k.Role == keys.Log {
			seqs = append(seqs, k.Records...)
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), nil
}
