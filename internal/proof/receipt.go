package proof

import (
	"crypto/ed25519"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/canon"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/sig"
	"github.com/irin/irin/internal/store"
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
