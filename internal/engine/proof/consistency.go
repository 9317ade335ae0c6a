package proof

import (
	"crypto/ed25519"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// Consistency proves that the chain's first to records begin with its first from.
func Consistency(tx *store.Tx, from, to int64) (tlog.TreeProof, error) {
	if records := tx.Tip().Records; from < 0 || from > to || to > records {
		return nil, fault.Errorf(fault.OutOfRange, "there is no proof from %d records to %d, in a chain of %d", from, to, records)
	}
	if from == 0 {
		return nil, nil
	}
	return tlog.ProveTree(to, from, tree{tx})
}

// CheckOwn refuses a checkpoint that is not of the chain in tx, or that none of the keys signed.
func CheckOwn(tx *store.Tx, origin string, c verify.Checkpoint, keys []ed25519.PublicKey) error {
	if c.Origin != origin {
		return fault.Errorf(fault.OtherLog, "the checkpoint is of another log: its origin is %+.80q, and this chain's is %q", c.Origin, origin)
	}
	if err := c.Verify(keys...); err != nil {
		return err
	}
	if records := tx.Tip().Records; c.Size > records {
		return fault.Errorf(fault.ChainShorter, "the chain is shorter than the checkpoint: it has %d records, and once had %d", records, c.Size)
	}
	root, err := tlog.TreeHash(c.Size, tree{tx})
	if err == nil && root != c.Root {
		return fault.Errorf(fault.ChainRewritten, "the chain's first %d records are not those that the checkpoint signed", c.Size)
	}
	return err
}
