package standing

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// An ownCopy is the auditor's copy of one log's chain. Only the bytes that its memory counts have been seen.
// Any others are on their way in, or were left by a kill.
type ownCopy struct {
	file  *os.File
	index int // among the logs
	seen  seenLog

	before   int64 // how many records had been seen before this round
	end      int64 // how far to audit: past what was seen, if the source has a flaw there
	unsealed int64
	compared bool // the source was read from its start
}

func (r *round) openCopy(i int) (*ownCopy, error) {
	if err := durable.Mkdir(r.logDir(i)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(r.logDir(i), chain.ChainFile), os.O_RDWR|os.O_CREATE, 0o600)
	c := &ownCopy{file: file, index: i}
	if i < len(r.memory.Logs) {
		c.seen = r.memory.Logs[i]
	}
	c.before, c.end = c.seen.Records, c.seen.Size
	return c, err
}

func (c *ownCopy) close() {
	_ = c.trim() // the next round does it again
	_ = c.file.Close()
}

// trim drops the bytes that have not been seen.
func (c *ownCopy) trim() error {
	info, err := c.file.Stat()
	if err == nil && info.Size() > c.seen.Size {
		err = c.file.Truncate(c.seen.Size)
	}
	return err
}

// intact reads the whole copy, and reports whether it is what was seen.
func (c *ownCopy) intact() bool {
	tip, err := chain.Fold[struct{}]{Quick: true}.Read(io.NewSectionReader(c.file, 0, c.seen.Size))
	return c.seen.Records == 0 || err == nil && tip.Hash == c.seen.Head
}

func (c *ownCopy) damaged() error {
	return fault.Errorf(fault.IO, "the auditor's own copy of the chain, %s, is damaged", c.file.Name()).
		WithHint("Put a sound copy of that log's chain in its place. The auditor still knows what it must hold.")
}

// take adds the source's new commits to the copy, and remembers them. If something is wrong with the rest,
// it returns that as a flaw, and leaves the rest in the copy for the audit to name the first bad line.
func (r *round) take(own *ownCopy, shown *Log, isCurrent bool) (flaw, err error) {
	if err := own.trim(); err != nil {
		return nil, err
	}
	rest, goesOn, err := shown.after(&own.seen)
	if err == nil && (!goesOn || own.seen.Records > 0 && !holds(own.file, own.seen.tip().Head())) {
		if err = r.compare(own, shown); err == nil {
			rest, goesOn, err = shown.after(&own.seen)
		}
	}
	if err != nil {
		return nil, err
	}
	if !goesOn {
		return nil, errChanging
	}
	part, err := r.copySealed(own.file, own.seen, rest)
	if err != nil {
		return nil, err
	}
	first := own.index == 0 && own.seen.Records == 0
	if first && isCurrent && !part.trusted {
		own.end = part.end // Nothing vouches for these lines, so they are not remembered.
		return cmp.Or(part.flaw, error(fault.Errorf(fault.BadChain, "the key never sealed this chain"))), nil
	}
	if own.index > 0 && part.Records > 0 && part.ID != r.memory.Logs[own.index-1].Next {
		return nil, errChanging // Only its ID vouches for a successor.
	}
	if part.Records > own.seen.Records {
		r.memory.Unvouched = r.memory.Unvouched || first && !part.trusted
		r.sealed = r.sealed || part.trusted
		part.noteGrowth(time.Now())
		if err := r.remember(own, part.seenLog); err != nil {
			return nil, err
		}
	}
	if errors.Is(part.flaw, chain.ErrUnsealed) && part.Records > 0 {
		own.end, own.unsealed = part.Size, part.end-part.Size
		return nil, nil
	}
	own.end = part.end
	return part.flaw, nil
}

func (r *round) remember(own *ownCopy, seen seenLog) error {
	if err := own.file.Sync(); err != nil {
		return err
	}
	if own.index == len(r.memory.Logs) {
		if err := durable.SyncDir(r.logDir(own.index)); err != nil {
			return err
		}
		r.memory.Logs = append(r.memory.Logs, seen)
	}
	// Even if saving fails, one of the memory's files may count these bytes, so they stay.
	own.seen, r.memory.Logs[own.index] = seen, seen
	return r.save()
}

// A sealedPart is a chain up to its last sound commit.
type sealedPart struct {
	seenLog
	trusted bool  // the trusted key sealed a commit of it
	flaw    error // of what follows
	end     int64 // of all that was copied
}

// copySealed copies the lines that follow from into file, and finds how far their links and seals hold.
func (r *round) copySealed(file *os.File, from seenLog, lines io.Reader) (part sealedPart, _ error) {
	read := func(content io.Reader, quick bool) {
		part = sealedPart{seenLog: from}
		_, part.flaw = chain.Fold[struct{}]{From: from.tip(), Quick: quick, Apply: func(e *chain.Entry, _ struct{}) error {
			if e.Sig != nil {
				part.note(e)
				part.trusted = part.trusted || r.trusts(part.Genesis.Origin, e.Sealer)
			}
			return nil
		}}.Read(content)
	}
	out := io.NewOffsetWriter(file, from.Size)
	read(io.TeeReader(lines, out), true)
	copied, _ := out.Seek(0, io.SeekCurrent)
	if isFlaw(part.flaw) {
		read(io.NewSectionReader(file, from.Size, copied), false) // A quick read vouches for all or nothing.
	}
	if part.end = from.Size + copied; part.flaw != nil && !isFlaw(part.flaw) {
		return part, part.flaw
	}
	return part, nil
}

// isFlaw reports whether err is about a chain's lines, and not about reading them.
func isFlaw(err error) bool {
	_, ok := errors.AsType[*chain.Error](err)
	return ok
}

// note moves the end of what was seen to a sealed record.
func (l *seenLog) note(e *chain.Entry) {
	tip := e.Tip()
	l.Records, l.Size, l.Head, l.Key, l.Last = tip.Records, tip.Size, tip.Hash, tip.Key, e.Offset
	switch e.Kind {
	case chain.Genesis{}.Kind():
		l.ID = e.Hash
		l.Genesis, _ = chain.ParseGenesis(e.Body) // the fold has parsed it
	case record.Close{}.Kind():
		var closing record.Close
		_ = json.Unmarshal(e.Body, &closing) // the audit judges it
		l.Next = closing.Next
	}
}

// after returns the lines that follow those seen, and whether the last of those is still in its place.
func (l *Log) after(seen *seenLog) (rest io.Reader, goesOn bool, _ error) {
	if seen.Records == 0 {
		return l.From(0), true, nil
	}
	lines := l.From(seen.Last)
	last, err := io.ReadAll(io.LimitReader(lines, seen.Size-seen.Last))
	last, whole := bytes.CutSuffix(last, []byte("\n"))
	return lines, whole && chain.Sum(last) == seen.Head, err
}

// holds reports whether a chain has the line that head notes, in its place.
func holds(file io.ReaderAt, head chain.Head) bool {
	data := make([]byte, max(0, min(head.Size, chain.MaxLine+1)))
	if _, err := file.ReadAt(data, head.Size-int64(len(data))); err != nil {
		return false
	}
	data, whole := bytes.CutSuffix(data, []byte("\n"))
	line := data[bytes.LastIndexByte(data, '\n')+1:]
	r, err := chain.ParseFrame(line)
	return whole && err == nil && r.Seq+1 == head.Records && chain.Sum(line) == head.Hash
}
