package store

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/jobcontrol"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const positionTable table.Name = "sa"

// A position is how far into the chain the tables reach. It is always at a seal that was checked.
type position struct {
	chain.Tip
	flushedRecords, flushedSize int64 // the position at which the index's file was last written
}

func (a *position) Code(c *table.Codec) {
	if a.Key == nil {
		a.Key = make(ed25519.PublicKey, ed25519.PublicKeySize)
	}
	c.Ints(&a.Records, &a.Size, &a.flushedRecords, &a.flushedSize)
	c.Fixed(a.Hash[:])
	c.Fixed(a.Key)
}

func (r *round) advance(tip chain.Tip) {
	r.at.Tip = tip
	table.Save(r.index, positionTable.Key(), &r.at)
}

// catchUp replays the records that the chain has past the index's position.
func (r *round) catchUp() error {
	head := r.log.Head()
	if table.Load(r.index, positionTable.Key(), &r.at) {
		readLine(r.index, r.log, r.at.Records-1) // it must be the line that was indexed
		if head.Records <= r.at.Records && lineindex.Find(r.index, head.Records-1).Hash != head.Hash {
			index.Damaged("it is of another chain than the head")
		}
		r.scrub()
	}
	if err := r.checkLinks(); err != nil {
		return err
	}
	from, canFlush, tables := r.at.Tip, true, outbox.NewReplay(r.index)
	fold := chain.Fold[record.Body]{From: from, Quick: true, Decode: rules.Decode}
	fold.Apply = func(e *chain.Entry, body record.Body) error {
		if err := rules.Replay(tables, e, body); err != nil {
			return err
		}
		if e.Sig == nil || !r.replayedEnough(from, e) || e.Seq+1 >= head.Records || !canFlush {
			return nil
		}
		// A long catch-up saves its progress and releases the lock. Whoever gets the lock next continues it.
		if err := e.CheckSeal(); err != nil {
			return err
		}
		tables.Settle()
		r.advance(e.Tip())
		if canFlush = r.flush(); !canFlush {
			return nil
		}
		r.Progress(e.Offset, head.Size)
		return errAgain
	}
	tip, err := fold.CatchUp(r.log)
	if _, bad := errors.AsType[*chain.Error](err); bad && from.Records > 0 && !r.rebuilt {
		// Only a replay from the start can tell a bad chain from a bad index, and name the first bad line.
		index.Damaged(err)
	}
	if err != nil {
		return err
	}
	tables.Settle()
	if r.Progress(tip.Size, tip.Size); tip.Records > from.Records {
		r.advance(tip)
	}
	if err := r.checkIdentity(); err != nil {
		return err
	}
	r.caughtUp = true
	return nil
}

// maxReplayBytes is how much of the chain one round of a long catch-up reads, which takes about a second.
const maxReplayBytes = 2 * MaxRoundBytes

// replayedEnough reports whether a round that began its replay at from has done its share. The share grows with the
// index, since a write of a large one costs more.
func (r *round) replayedEnough(from chain.Tip, e *chain.Entry) bool {
	return e.Seq-from.Records >= max(maxRoundRecords, from.Records) || e.Offset-from.Size >= maxReplayBytes || r.index.Full()
}

// Progress reports how far some long work has come. The report waits until the lock is released.
func (s *Store) Progress(done, total int64) {
	if s.options.Progress != nil {
		jobcontrol.WhenReleased(func() { s.options.Progress(done, total) })
	}
}

// checkLinks runs when something other than irin has touched the chain file. It follows the hash links up to
// the index's position. If they hold, every byte is as it was indexed. If not, the index is rebuilt, and that
// names the bad line.
func (r *round) checkLinks() error {
	from, touched := r.index.ChainTouched()
	if !touched {
		return nil
	}
	if from.Records < r.at.Records {
		fold := chain.Fold[struct{}]{From: from, Quick: true, Apply: func(e *chain.Entry, _ struct{}) error {
			if e.Offset-from.Size < MaxRoundBytes {
				return nil
			}
			r.index.ChainLinkedTo(e.Tip())
			r.Progress(e.Offset, r.at.Size)
			return errAgain
		}}
		tip, err := fold.Read(io.NewSectionReader(r.log, from.Size, r.at.Size-from.Size))
		if _, bad := errors.AsType[*chain.Error](err); bad || err == nil && tip.Hash != r.at.Hash {
			index.Damaged("the chain is not as it was indexed")
		}
		if err != nil {
			return err
		}
	}
	r.index.ChainChecked()
	return nil
}

// scrub checks one more line of the chain in each round after a process's first. It finds an edit that the
// file's times do not show, such as one made in the same instant as a commit.
func (r *round) scrub() {
	if r.rounds > 0 {
		r.scrubbed = (r.scrubbed + 1) % r.at.Records
		readLine(r.index, r.log, r.scrubbed)
	}
}

// A lag is how far the index's file is behind the chain.
type lag struct{ records, bytes, entries int64 }

var (
	// A new store has no index file. Each process replays its chain, until that costs more than writing the
	// file.
	firstFlushLag = lag{records: 24, bytes: 128 << 10, entries: 500}
	// A long-lived store lets its file lag this far. Any other process that finds it so updates the file.
	serverLag = lag{records: 4096, bytes: 8 << 20, entries: 50_000}
)

// maxReadOnlyOverlay is how many changed entries the reader of a read-only store keeps in memory.
const maxReadOnlyOverlay = 200_000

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
	case r.options.LongLived:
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
	if s.options.Warn == nil || s.warned {
		return
	}
	s.warned = true
	jobcontrol.WhenReleased(func() {
		s.options.Warn(fmt.Errorf("the index could not be written, so commands will be slower until it is: %w", err))
	})
}
