package proof

import (
	"golang.org/x/mod/sumdb/tlog"
)

// A Frontier follows the root of a tree as its leaves stream by, in logarithmic memory.
type Frontier struct {
	size  int64
	edges [64]tlog.Hash // the latest complete subtree at each level
}

// Add appends a leaf, given its [tlog.RecordHash].
func (f *Frontier) Add(leaf tlog.Hash) {
	level := 0
	for ; f.size>>level&1 == 1; level++ {
		leaf = tlog.NodeHash(f.edges[level], leaf)
	}
	f.edges[level] = leaf
	f.size++
}

// Root returns the hash of the tree so far.
func (f *Frontier) Root() (tlog.Hash, error) {
	return tlog.TreeHash(f.size, tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			level, _ := tlog.SplitStoredHashIndex(index)
			hashes[i] = f.edges[level]
		}
		return hashes, nil
	}))
}
