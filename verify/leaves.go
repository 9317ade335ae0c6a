package verify

import (
	"encoding/binary"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/table"
)

// leaves keeps the Merkle tree in the tables, so that a later audit can find its root at any size. It keeps
// each record's time too, which that audit may have to compare with what witnesses say.
type leaves struct {
	tables table.Tables
	first  int64  // the seq at which the block begins
	block  []byte // the subtrees before it, lowest first, and then its leaves
	times  []byte
}

const (
	leafBlocks table.Name = "\xfe\x01" // first seq → block
	timeBlocks table.Name = "\xfe\x02" // first seq → times
	blockSize             = 256
)

// add notes a leaf that h is about to get.
func (l *leaves) add(e *chain.Entry, leaf tlog.Hash, h *history) {
	if seq := e.Seq; seq%blockSize == 0 {
		l.save()
		l.first, l.block, l.times = seq, l.block[:0], l.times[:0]
		for level, subtree := range h.subtrees {
			if seq>>level&1 == 1 {
				l.block = append(l.block, subtree[:]...)
			}
		}
	}
	l.block, l.times = append(l.block, leaf[:]...), binary.LittleEndian.AppendUint64(l.times, uint64(e.At))
}

func (l *leaves) save() {
	if l.block != nil {
		l.tables.Put(leafBlocks.Key().Int(l.first), l.block)
		l.tables.Put(timeBlocks.Key().Int(l.first), l.times)
	}
}

// rewind puts h's tree as it was at a size.
func (l *leaves) rewind(size int64, h *history) error {
	l.first = (size - 1) / blockSize * blockSize
	rest, _ := l.tables.Get(leafBlocks.Key().Int(l.first))
	times, _ := l.tables.Get(timeBlocks.Key().Int(l.first))
	l.block, l.times = slices.Clone(rest), slices.Clone(times)
	next := func() (hash tlog.Hash) {
		if len(rest) < tlog.HashSize {
			index.Damaged("a part of the Merkle tree is missing")
		}
		hash, rest = tlog.Hash(rest), rest[tlog.HashSize:]
		return hash
	}
	for level := range h.subtrees {
		if l.first>>level&1 == 1 {
			h.subtrees[level] = next()
		}
	}
	for seq := l.first; seq < size; seq++ {
		if err := h.addLeaf(seq, next()); err != nil {
			return err
		}
	}
	return nil
}

// replayTimes gives a timeline the times of the records so far.
func (l *leaves) replayTimes(records int64, t *timeline) {
	var seq int64
	for _, times := range l.tables.Scan(timeBlocks.Key(), nil) {
		for at := range slices.Chunk(times, 8) {
			t.addTime(seq, int64(binary.LittleEndian.Uint64(at)))
			seq++
		}
	}
	if seq != records {
		index.Damaged("the times of some records are missing")
	}
}
