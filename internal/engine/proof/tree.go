package proof

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/table"
)

const (
	nodes table.Name = "tn" // stored hash index → hash
	grown table.Name = "tg" // how many leaves the nodes cover

	// Nodes below this level are not kept but worked out from their lines, 16 at most. That makes
	// the stored tree a sixteenth of its full size.
	keptLevel = 4
	block     = 1 << keptLevel

	growStep = 1024 * block // leaves in one holding of the lock
)

// A tree reads the hashes of a store's chain. They are derived data, in the index.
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
