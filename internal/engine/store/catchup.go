package store

import (
	"crypto/ed25519"
	"errors"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/jobcontrol"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const anchors table.Name = "sa"

// An anchor ties the index to the chain. It only ever stands at a seal that was checked.
type anchor struct {
	chain.Tip
	flushedRecords, flushedSize int64
}

func (a *anchor) Code(c *table.Codec) {
	if a.Key == nil {
		a.Key = make(ed25519.PublicKey, ed25519.PublicKeySize)
	}
	c.Ints(&a.Records, &a.Size, &a.flushedRecords, &a.flushedSize)
	c.Fixed(a.Hash[:])
	c.Fixed(a.Key)
}

func (r *round) advance(tip chain.Tip) {
	r.at.Tip = tip
	table.Save(r.index, anchors.Key(), &r.at)
}

// catchUp folds what the chain has past the index's anchor.
func (r *round) catchUp() error {
	head := r.log.Head()
	if table.Load(r.index, anchors.Key(), &r.at) {
		readLine(r.index, r.log, r.at.Records-1)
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
		brief := e.Seq-from.Records < maxRoundRecords && e.Offset-from.Size < MaxRoundBytes
		if e.Sig == nil || brief || e.Seq+1 >= head.Records || !canFlush {
			return nil
		}
		// A long catch-up saves its work and lets others in, who then carry it on.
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
		// Only a fold from the start can tell a bad chain from a bad index, and name the first bad line.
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

// Progress tells whoever listens how far some long work has come, once the lock is released.
func (s *Store) Progress(done, total int64) {
	if s.progress != nil {
		jobcontrol.WhenReleased(func() { s.progress(done, total) })
	}
}
