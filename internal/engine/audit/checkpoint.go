package audit

import (
	"crypto/ed25519"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/fault"
)

// A witness follows what a chain must have in common with its checkpoints.
type witness struct {
	frontier proof.Frontier
	roots    map[int64]tlog.Hash // at each checkpoint's size
	furthest int64
	logKeys  []ed25519.PublicKey
}

func newWitness(checkpoints []proof.Checkpoint) *witness {
	w := &witness{roots: map[int64]tlog.Hash{}}
	for _, c := range checkpoints {
		w.roots[c.Size], w.furthest = tlog.Hash{}, max(w.furthest, c.Size)
	}
	return w
}

func (w *witness) see(e *chain.Entry) (err error) {
	if key := e.Tip().Key; len(w.logKeys) == 0 || !key.Equal(e.Sealer) {
		w.logKeys = append(w.logKeys, key)
	}
	if e.Seq >= w.furthest {
		return nil
	}
	w.frontier.Add(tlog.RecordHash(e.Line))
	if _, wanted := w.roots[e.Seq+1]; wanted {
		w.roots[e.Seq+1], err = w.frontier.Root()
	}
	return err
}

// check holds a chain that is otherwise sound to a checkpoint.
func (w *witness) check(c proof.Checkpoint, r *Report) error {
	signed, err := c.SignedBy(w.logKeys...)
	switch {
	case err != nil:
		return err
	case c.Origin != r.Origin:
		return fault.Errorf(fault.OtherLog, "the checkpoint is of another log: its origin is %+.80q, and this chain's is %q", c.Origin, r.Origin)
	case !signed && c.Size > r.Tip.Records:
		return r.withLosses(c, fault.Errorf(fault.OtherLog,
			"no log key of this chain signed the checkpoint: it is of another log, or the chain was cut back to before a change of key"))
	case !signed:
		return r.withLosses(c, fault.Errorf(fault.OtherLog, "the checkpoint is of another log: no log key of this chain signed it"))
	case c.Size > r.Tip.Records:
		return r.withLosses(c, fault.Errorf(fault.ChainShorter,
			"the chain is shorter than its checkpoint: it has %d records, and once had %d", r.Tip.Records, c.Size))
	case c.Root != w.roots[c.Size]:
		return r.withLosses(c, fault.Errorf(fault.ChainRewritten,
			"the chain was rewritten: its first %d records are not those that the checkpoint signed", c.Size))
	}
	return nil
}

// withLosses names the loss records that could account for a failed checkpoint: those in the place of
// a record that it covers. They excuse nothing, since whoever rewrites a chain can add one.
func (r *Report) withLosses(c proof.Checkpoint, fault *fault.Error) error {
	const most = 3
	covered := slices.DeleteFunc(slices.Clone(r.Losses), func(loss Loss) bool { return loss.Line > c.Size })
	if len(covered) == 0 {
		return fault
	}
	for _, loss := range covered[max(0, len(covered)-most):] {
		fault.Message += fmt.Sprintf("; line %d records a loss, at %s", loss.Line, text.Time(loss.AtMS))
	}
	return fault.WithHint("A loss may account for it, but is only the owner's word. " +
		"Keep the checkpoint as evidence, ask what was lost, and take a new one.")
}
