package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/irin/irin/internal/base/jobcontrol"
	"github.com/irin/irin/internal/engine/index"
)

// A lag is how far the index's file is behind the chain.
type lag struct{ records, bytes, entries int64 }

var (
	// A new store has no index file. Each process replays its chain, until that costs more than writing the
	// file.
	firstFlushLag = lag{records: 24, bytes: 128 << 10, entries: 500}
	// A busy process keeps the lag in memory from round to round. Another that finds it writes it.
	serverLag = lag{records: 4096, bytes: 8 << 20, entries: 50_000}
)

// maxReadOnlyOverlay is how many changed entries the reader of a read-only store keeps in memory.
const maxReadOnlyOverlay = 200_000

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

func (r *round) within(most lag) bool {
	return r.at.Records-r.at.flushedRecords < most.records && r.at.Size-r.at.flushedSize < most.bytes &&
		int64(r.index.Pending()) < most.entries
}

// flushIfDue saves the index, so that the next process need not replay the records that this one has.
func (r *round) flushIfDue(asked bool) {
	switch {
	case r.index.Pending() == 0:
		return
	case r.index.ReadOnly():
		// No other process gains, and a flush starts by copying the whole file.
		if r.index.Pending() < maxReadOnlyOverlay {
			return
		}
	case asked:
	case r.pace.busy():
		if r.within(serverLag) {
			return
		}
	case r.index.SavePending(), r.at.flushedRecords == 0 && r.within(firstFlushLag):
		return
	}
	r.markFlushed()
	r.afterFlush(index.Catch(r.index.Flush))
}

// flush writes the index in the middle of long work, and reports whether it could.
func (r *round) flush() bool {
	r.markFlushed()
	err := r.index.Flush()
	r.afterFlush(err)
	return err == nil
}

func (r *round) markFlushed() {
	r.at.flushedRecords, r.at.flushedSize = r.at.Records, r.at.Size
	r.advance(r.at.Tip)
}

// afterFlush handles the outcome of a flush. The index is derived data, so a failure never fails the round.
func (r *round) afterFlush(err error) {
	switch {
	case err == nil:
		r.warned = r.warned && r.index.ReadOnly()
	case errors.Is(err, index.ErrDamaged):
		r.index.Reset() // the next round rebuilds it
	default:
		r.warnUnwritten(err)
	}
}

// warnUnwritten warns that the index could not be written. It does not warn again until a write has succeeded.
func (s *Store) warnUnwritten(err error) {
	if s.warn == nil || s.warned {
		return
	}
	s.warned = true
	jobcontrol.WhenReleased(func() {
		s.warn(fmt.Errorf("the index could not be written, so commands will be slower until it is: %w", err))
	})
}
