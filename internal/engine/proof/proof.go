// Package proof makes checkpoints and receipts from a store; package verify checks them.
//
// Both rest on the RFC 6962 Merkle tree whose leaves are the chain's lines. Its hashes are cached in
// the index: call [Grow] until it is done, and then [NewCheckpoint] and [NewReceipt].
package proof

import (
	"crypto"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
	"github.com/irin/irin/verify"
)

const (
	nodes table.Name = "tn" // stored hash index → hash
	grown table.Name = "tg" // how many leaves the nodes cover

	// Nodes below this level are not kept but worked out from their lines, 16 at most. That makes
	// the stored tree a sixteenth of its full size.
	keptLevel = 4
	block     = 1 << keptLevel

	growStep = 1024 * block // the most leaves to hash while the lock is held
)

// A tree reads the Merkle tree's hashes, and computes and caches those that the index lacks.
type tree struct{ tx *store.Tx }

// ReadHashes implements [tlog.HashReader].
func (t tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = t.node(tlog.SplitStoredHashIndex(index))
	}
	return hashes, nil
}

func (t tree) node(level int, n int64) tlog.Hash {
	if level == 0 {
		return tlog.RecordHash(t.tx.Line(n))
	}
	if level >= keptLevel {
		if kept, ok := t.tx.Get(nodeKey(level, n)); ok {
			return tlog.Hash(kept)
		}
	}
	hash := tlog.NodeHash(t.node(level-1, 2*n), t.node(level-1, 2*n+1))
	if level >= keptLevel {
		t.tx.Put(nodeKey(level, n), hash[:])
	}
	return hash
}

func nodeKey(level int, n int64) table.Key { return nodes.Key().Int(tlog.StoredHashIndex(level, n)) }

// Grow hashes some of the lines that the stored tree lacks, and returns how many it now covers. Once
// it is done, a checkpoint or a proof reads only a few lines.
func Grow(tx *store.Tx) (covered int64, done bool) {
	from, want := table.LoadInt(tx, grown.Key()), tx.Tip().Records/block*block
	to, stop := from, lineindex.Find(tx, from).Offset+store.MaxRoundBytes
	for ; to < min(want, from+growStep) && lineindex.Find(tx, to).Offset < stop; to += block {
		// With each block come the subtrees that it completes.
		level, top := keptLevel, to/block
		for ; top%2 == 1; top /= 2 {
			level++
		}
		tree{tx}.node(level, top)
	}
	if to > from {
		table.SaveInt(tx, grown.Key(), to)
	}
	if to < want || to-from > block*block {
		tx.KeepDerived()
	}
	return to, to == want
}

// NewCheckpoint signs the chain as it stands in tx.
func NewCheckpoint(tx *store.Tx, origin string, key crypto.Signer) (c verify.Checkpoint, err error) {
	c = verify.Checkpoint{Origin: origin, Size: tx.Tip().Records}
	if c.Root, err = tlog.TreeHash(c.Size, tree{tx}); err == nil {
		err = c.Sign(key)
	}
	return c, err
}

// NewReceipt proves a directive under a checkpoint of the chain as it stands in tx.
func NewReceipt(tx *store.Tx, it *outbox.Item, c verify.Checkpoint, key crypto.Signer) (*receipt.Receipt, error) {
	seqs, err := neededRecords(tx, it)
	if err != nil {
		return nil, err
	}
	r := &receipt.Receipt{Schema: receipt.Schema, ID: it.ID, Checkpoint: string(c.Note)}
	for _, seq := range seqs {
		proof, err := tlog.ProveRecord(c.Size, seq, tree{tx})
		if err != nil {
			return nil, err
		}
		r.Records = append(r.Records, receipt.Included{Record: tx.Line(seq), Proof: proof})
	}
	message, err := receipt.Message(it.ID, c.Root, seqs)
	if err == nil {
		r.Signature, err = sig.SignWith(key, message)
	}
	return r, err
}

// neededRecords returns the records that a replay of the directive needs, in order.
func neededRecords(tx *store.Tx, it *outbox.Item) (seqs []int64, err error) {
	addKey := func(id string) {
		k, _ := keys.Find(tx, id)
		seqs = append(seqs, k.Records...)
	}
	addWorker := func(s *record.Statement) {
		if s != nil {
			addKey(sig.KeyID(s.Key))
		}
	}
	addKey(it.Signer)
	// Each record of a call restates its run's totals, so only the last is needed.
	for n := range it.Run.Attempt {
		if run, _ := it.Attempt(tx, n+1); run.LastCall != 0 {
			seqs = append(seqs, run.LastCall)
		}
	}
	next := tx.Tip().Records
	err = tx.WalkBack(it.Last, func(seq int64, body record.Body) bool {
		// Each heartbeat restates the lease, so only the last before the next record is needed. If there
		// is none, RecordBefore gives seq again, and Compact drops it.
		seqs, next = append(seqs, seq, outbox.RecordBefore(tx, it.Seq, next)), seq
		if named, ok := body.(record.Evidenced); ok {
			for _, drop := range evidence.Drops(tx, named.Files()) {
				seqs = append(seqs, drop.Seq)
			}
		}
		switch body := body.(type) {
		case *record.Ack:
			addWorker(body.Statement)
		case *record.Output:
			addWorker(body.Statement)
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
