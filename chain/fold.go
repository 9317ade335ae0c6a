package chain

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/irin/irin/internal/base/sig"
)

// A Fold reads a chain on all cores in bounded memory, checks it, and hands on its records.
// The zero Fold checks everything from the start.
//
// Records are handed on before the seal that covers them is reached. They are vouched for only when
// the fold has succeeded, or up to an entry whose [Entry.CheckSeal] has.
type Fold[T any] struct {
	// From is where the reader stands in the chain.
	From Tip

	// Quick skips the canonical form of bodies, and all seals but the last of each log key. Those,
	// with the links, still show that every byte is as the log keys sealed it.
	Quick bool

	// Decode, if set, runs on many records at once. Its error makes the chain bad at that line.
	Decode func(*Record) (T, error)

	// Exact says that Decode refuses every body that is not in canonical form, as one does that
	// encodes its result again and compares. The fold then need not look at the form itself.
	Exact bool

	// Apply, if set, gets each record in order, with what Decode made of it. The entry's bytes are
	// reused after it returns, even if that value points into them. Its error is returned as it is.
	Apply func(*Entry, T) error
}

// Verify checks a whole chain, and that the trusted key sealed a commit of it.
func Verify(r io.Reader, trusted ed25519.PublicKey) (Tip, error) {
	return Fold[struct{}]{}.Verify(r, trusted)
}

// Verify is [Fold.Read] for a whole chain, which the trusted key must have sealed a commit of.
// That seal covers all before it, and the key's own records hand the log to any key after it.
func (f Fold[T]) Verify(r io.Reader, trusted ed25519.PublicKey) (Tip, error) {
	sealed, apply := false, f.Apply
	f.Apply = func(e *Entry, value T) error {
		sealed = sealed || trusted.Equal(e.Sealer)
		if apply == nil {
			return nil
		}
		return apply(e, value)
	}
	tip, err := f.Read(r)
	if err == nil && !sealed {
		err = faultf(1, "the key %s never sealed this chain: it is another log, or was sealed anew", sig.KeyID(trusted))
	}
	return tip, err
}

// Read folds the records in r, which must end with a commit, and returns the chain's tip. With an
// error it returns the end of the last sound commit, unless the fold is Quick.
func (f Fold[T]) Read(r io.Reader) (Tip, error) {
	w := walk[T]{fold: f, tip: f.From, sound: f.From}
	s := &splitter{r: r, offset: f.From.Size, key: f.From.Key}
	first := &job[T]{chunk: s.next(nil)}
	var err error
	if first.last {
		f.check(first) // a short tail is not worth a goroutine
		err = w.take(first)
	} else {
		err = f.pipeline(s, first, w.take)
	}
	return w.sound, err
}

// A job is a chunk on its way through a core.
type job[T any] struct {
	chunk
	lines []checked[T]
	done  chan struct{}
}

// checked is what can be said of one line alone.
type checked[T any] struct {
	entry    Entry
	value    T
	parseErr error
	err      error // named only if the links hold, since a line out of place explains more
}

func (f Fold[T]) pipeline(s *splitter, first *job[T], take func(*job[T]) error) error {
	var (
		inFlight = 2*runtime.GOMAXPROCS(0) + 2
		ordered  = make(chan *job[T], inFlight)
		free     = make(chan *job[T], inFlight)
		stop     = make(chan struct{})
		wg       sync.WaitGroup
	)
	defer wg.Wait()
	defer close(stop)
	for range inFlight - 1 {
		free <- new(job[T])
	}
	wg.Go(func() {
		for j := first; ; j.chunk = s.next(j.data) {
			j.done = make(chan struct{})
			taken, last := j, j.last
			wg.Go(func() { f.check(taken); close(taken.done) })
			if ordered <- j; last {
				return
			}
			select {
			case j = <-free:
			case <-stop:
				return
			}
		}
	})
	for {
		j := <-ordered
		<-j.done
		if err := take(j); err != nil || j.last {
			return err
		}
		free <- j
	}
}

func (f Fold[T]) check(j *job[T]) {
	parse := Parse
	if f.Quick || f.Exact && f.Decode != nil {
		parse = ParseFrame
	}
	// No record is as short as its prev, so a chunk of blank lines reserves little.
	count := min(bytes.Count(j.data, []byte("\n")), len(j.data)/(2*len(Hash{})))
	if j.lines = j.lines[:0]; cap(j.lines) < count {
		j.lines = make([]checked[T], 0, count)
	}
	offset, key := j.offset, j.key
	for line := range bytes.Lines(j.data) {
		j.lines = append(j.lines, checked[T]{entry: Entry{Line: line[:len(line)-1], Offset: offset}})
		c := &j.lines[len(j.lines)-1]
		if c.entry.Record, c.parseErr = parse(c.entry.Line); c.parseErr != nil {
			return
		}
		if c.err = f.checkLine(c, key); c.err != nil {
			if !f.Quick {
				_, c.parseErr = Parse(c.entry.Line) // a line that was reformatted is named as that
			}
			return
		}
		offset, key = offset+int64(len(line)), c.entry.nextKey
	}
}

func (f Fold[T]) checkLine(c *checked[T], key ed25519.PublicKey) (err error) {
	e := &c.entry
	e.Hash = Sum(e.Line)
	if e.Sealer, e.nextKey, err = e.Keys(key); err != nil {
		return &Error{Line: e.Seq + 1, Err: err}
	}
	if e.namesKey() || e.Sig != nil && !f.Quick {
		if err := e.CheckSeal(); err != nil {
			return err
		}
	}
	if f.Decode != nil {
		if c.value, err = f.Decode(&e.Record); err != nil {
			return &Error{Line: e.Seq + 1, Err: err}
		}
	}
	return nil
}

// A walk is the serial half of a fold.
type walk[T any] struct {
	fold  Fold[T]
	tip   Tip
	sound Tip
	last  Entry // of the chunks so far
}

func (w *walk[T]) take(j *job[T]) error {
	for i := range j.lines {
		if err := w.step(&j.lines[i]); err != nil {
			return err
		}
	}
	if n := len(j.lines); n > 0 {
		w.last = j.lines[n-1].entry
		w.last.Body = bytes.Clone(w.last.Body)
	}
	if !j.last {
		return nil
	}
	return w.finish(j.chunk)
}

func (w *walk[T]) step(c *checked[T]) error {
	e, line := &c.entry, w.tip.Records+1
	switch {
	case c.parseErr != nil:
		return &Error{Line: line, Err: c.parseErr}
	case e.Seq != w.tip.Records:
		return faultf(line, "seq is %d where %d belongs: a line was dropped, repeated, moved or edited", e.Seq, w.tip.Records)
	case e.Prev != w.tip.Hash:
		return faultf(line, "prev is not the hash of the line before: one of the two was changed")
	case c.err != nil:
		return c.err
	}
	if w.fold.Apply != nil {
		if err := w.fold.Apply(e, c.value); err != nil {
			return err
		}
	}
	if w.tip = e.Tip(); e.Sig != nil {
		w.sound = w.tip
	}
	return nil
}

func (w *walk[T]) finish(c chunk) error {
	switch {
	case c.err != nil:
		return c.err
	case len(c.cut) > MaxLine:
		return &Error{Line: w.tip.Records + 1, Err: errLongLine}
	case len(c.cut) > 0:
		return faultf(w.tip.Records+1, "%w: its last line is cut off before the LF", ErrUnsealed)
	case w.tip.Records == 0:
		return faultf(1, "the chain is empty")
	case w.tip.Records > w.sound.Records:
		return faultf(w.tip.Records, "%w: no seal follows line %d", ErrUnsealed, w.sound.Records)
	case w.fold.Quick && w.tip.Records > w.fold.From.Records:
		return w.last.CheckSeal()
	}
	return nil
}

// ErrUnsealed is the cause when a chain stops in the middle of a commit.
var ErrUnsealed = errors.New("the chain has an unsealed tail")
