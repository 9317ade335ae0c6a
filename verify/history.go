package verify

import (
	"crypto/ed25519"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// A history collects what is needed to compare a chain with its checkpoints, as the lines stream by.
type history struct {
	logKeys  []ed25519.PublicKey
	roots    map[int64]tlog.Hash // of the Merkle tree, at each checkpoint's size
	largest  int64               // of those sizes
	subtrees [64]tlog.Hash       // the latest complete subtree at each level, which is all that a root needs
}

func newHistory(checkpoints []Checkpoint) *history {
	h := &history{roots: map[int64]tlog.Hash{}}
	for _, c := range checkpoints {
		h.roots[c.Size], h.largest = tlog.Hash{}, max(h.largest, c.Size)
	}
	return h
}

func (h *history) add(e *chain.Entry) (err error) {
	if key := e.Tip().Key; len(h.logKeys) == 0 || !key.Equal(e.Sealer) {
		h.logKeys = append(h.logKeys, key)
	}
	if e.Seq >= h.largest {
		return nil
	}
	hash, level := tlog.RecordHash(e.Line), 0
	for ; e.Seq>>level&1 == 1; level++ {
		hash = tlog.NodeHash(h.subtrees[level], hash)
	}
	h.subtrees[level] = hash
	if _, wanted := h.roots[e.Seq+1]; wanted {
		h.roots[e.Seq+1], err = tlog.TreeHash(e.Seq+1, h)
	}
	return err
}

// ReadHashes implements [tlog.HashReader] for the root of the tree so far.
func (h *history) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, _ := tlog.SplitStoredHashIndex(index)
		hashes[i] = h.subtrees[level]
	}
	return hashes, nil
}

// check compares a checkpoint with a chain that is otherwise sound.
func (h *history) check(c Checkpoint, r *Report) error {
	err := c.Verify(h.logKeys...)
	unsigned := fault.Is(err, OtherLog)
	var failure *Error
	switch {
	case err != nil && !unsigned:
		return err
	case c.Origin != r.Origin:
		return errorf(OtherLog, "the checkpoint is of another log: its origin is %+.80q, and this chain's is %q", c.Origin, r.Origin)
	case unsigned && c.Size > r.Tip.Records:
		failure = errorf(OtherLog,
			"no log key of this chain signed the checkpoint: it is of another log, or the chain was cut back to before a change of key")
	case unsigned:
		failure = errorf(OtherLog, "the checkpoint is of another log: no log key of this chain signed it")
	case c.Size > r.Tip.Records:
		failure = errorf(ChainShorter, "the chain is shorter than its checkpoint: it has %d records, and once had %d", r.Tip.Records, c.Size)
	case c.Root != h.roots[c.Size]:
		failure = errorf(ChainRewritten, "the chain was rewritten: its first %d records are not those that the checkpoint signed", c.Size)
	default:
		return nil
	}
	for _, loss := range r.Losses {
		if loss.Line <= c.Size { // it stands in the place of a record that the checkpoint covers
			failure.Losses = append(failure.Losses, loss)
		}
	}
	const mostNamed = 3
	for _, loss := range failure.Losses[max(0, len(failure.Losses)-mostNamed):] {
		failure.Message += fmt.Sprintf("; line %d records a loss, at %s", loss.Line, text.Time(loss.AtMS))
	}
	return failure
}
