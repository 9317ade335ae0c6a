package store

import (
	"errors"
	"time"

	"github.com/irin/irin/internal/index"
)

// A backlog is how far the index's file is behind the chain.
type backlog struct{ records, bytes, entries int64 }

var (
	// A new store has no index file, and is replayed by each process, until that costs more than one.
	firstBacklog = backlog{records: 24, bytes: 128 << 10, entries: 500}
	// A busy process keeps the backlog in memory from round to round. Another that finds it writes it.
	busyBacklog = backlog{records: 4096, bytes: 8 << 20, entries: 50_000}
)

// A pace tells a process that runs round upon round, as a loaded server does, from any other.
type pace struct {
	last   time.Time
	streak int
}

func (p *pace) tick() {
	if p.streak++; time.Since(p.last) > 100*time.Millisecond {
		p.streak = 0
	}
	p.last = time.Now()
}

func (p *pace) busy() bool { return p.streak >= 16 }

func (r *round) within(most backlog) bool {
	return r.at.Records-r.at.flushedRecords < most.records && r.at.Size-r.at.flushedSize < most.bytes &&
		int64(r.index.Pending()) < most.entries
}

// flushIfDue saves the next process from replaying what this one has.
func (r *round) flushIfDue(asked bool) {
	switch {
	case r.index.Pending() == 0:
		return
	case asked:
	case r.pace.busy():
		if r.within(busyBacklog) {
			return
		}
	case r.index.Leave(), r.at.flushedRecords == 0 && r.within(firstBacklog):
		return
	}
	// The index is derived, so an answer does not wait on its health. The next round rebuilds it.
	if err := index.Catch(r.flush); errors.Is(err, index.ErrDamaged) {
		_ = r.index.Reset()
	}
}

func (r *round) flush() error {
	r.at.flushedRecords, r.at.flushedSize = r.at.Records, r.at.Size
	r.advance(r.at.Tip)
	return r.index.Flush()
}
