package store

import (
	"crypto/ed25519"
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/jobcontrol"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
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
	from, canFlush := r.at.Tip, true
	fold := chain.Fold[record.Body]{From: from, Quick: true, Decode: rules.Decode}
	fold.Apply = func(e *chain.Entry, body record.Body) error {
		if err := rules.Replay(r.index, e, body); err != nil {
			return err
		}
		short := e.Seq-from.Records < maxRoundRecords && e.Offset-from.Size < MaxRoundBytes
		if e.Sig == nil || short || e.Seq+1 >= head.Records || !canFlush {
			return nil
		}
		// A long catch-up saves its progress and releases the lock. Whoever gets the lock next continues it.
		if err := e.CheckSeal(); err != nil {
			return err
		}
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
	if r.Progress(tip.Size, tip.Size); tip.Records > from.Records {
		r.advance(tip)
	}
	if lineindex.Find(r.index, 1).Hash != r.initHash {
		index.Damaged("it is of another log")
	}
	r.caughtUp = true
	return nil
}

// Progress reports how far some long work has come. The report waits until the lock is released.
func (s *Store) Progress(done, total int64) {
	if s.progress != nil {
		jobcontrol.WhenReleased(func() { s.progress(done, total) })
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
