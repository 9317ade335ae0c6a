package index

import (
	"github.com/cespare/xxhash/v2"

	"github.com/irin/irin/internal/rules/table"
)

// recent remembers the last few keys that were read or written. Every record asks for the same
// settings and keys, and for one item several times, and each search would go down two trees.
type recent [128]answer

// An answer is what a key holds: nil if it has no entry. The zero answer is true of the empty key.
type answer struct {
	key   string
	value []byte
}

// slot returns the one place where a key's answer may be.
func (r *recent) slot(key table.Key) *answer { return &r[xxhash.Sum64(key)%uint64(len(r))] }
