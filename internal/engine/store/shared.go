package store

import (
	"bytes"
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/record"
)

// Shared is a log that several stores write, each of which keeps a mirror of it. It orders their
// commits and tells the time. Nothing that it returns is believed before it is checked.
//
// Whatever it returns or reports as done is durable: no failover that it is set up for takes it back.
type Shared interface {
	// Begin starts a round of a mirror that has so many records. With lock, it first waits for other
	// writers, and keeps them out until the turn ends.
	Begin(records int64, lock bool) (Turn, error)

	// PutFile returns once the file is durable. It does not read content if it has the file.
	PutFile(shelf Shelf, hash chain.Hash, content io.Reader) error
	// GetFile gives a file to use, or fails with [io/fs.ErrNotExist].
	GetFile(shelf Shelf, hash chain.Hash, use func(io.Reader) error) error
	// DeleteFile deletes a file, if it is there.
	DeleteFile(shelf Shelf, hash chain.Hash) error
	// TryLock takes a named lock over all the log's servers, or fails with [ErrTaken].
	TryLock(name string) (unlock func(), err error)
}

// A Turn is one round's dealings with a shared log.
type Turn interface {
	// News returns what the log held when the turn began.
	News() *News
	// Commit adds sealed records, durably, and ends a turn that has the lock. After an error they
	// are either all there or all absent.
	Commit([]chain.Entry) error
	// End gives up the lock, if the turn still has it.
	End()
}

// News is how a shared log stands to a mirror.
type News struct {
	Now     int64      // Unix milliseconds
	Records int64      // in the shared log
	Last    chain.Hash // of its line in the place of the mirror's last
	Lines   []byte     // whole commits that follow that line, perhaps not all of them
}

// CheckMirror refuses a shared log that does not begin with the chain that ends at tip.
func (n *News) CheckMirror(tip chain.Tip) error {
	switch {
	case n.Records < tip.Records:
		return fault.Errorf(fault.BadChain, "the database is behind this mirror: it has %d records of %d", n.Records, tip.Records).
			WithHint("Keep every mirror. Stop all servers, then run `irind import` on the longest one to put the records back.")
	case n.Last != tip.Hash:
		return fault.Errorf(fault.BadChain, "the database is apart from this chain: its line %d is another", tip.Records).
			WithHint("Keep both as evidence. `irin chain verify` on each mirror shows which history it holds.")
	}
	return nil
}

// briefFetch is the most bytes of files that a round fetches while other writers wait for it.
const briefFetch = 1 << 20

// follow brings the mirror to the end of the shared log, and for a writer keeps that end locked.
func (r *round) follow(lock bool) (err error) {
	if err := r.log.DropTorn(); err != nil {
		return err
	}
	if r.turn, err = r.shared.Begin(r.at.Records, lock); err != nil {
		return err
	}
	news := r.turn.News()
	if err := news.CheckMirror(r.at.Tip); err != nil || len(news.Lines) == 0 {
		return err
	}
	tip, needs, err := r.checkNews(news.Lines)
	if err != nil {
		return err
	}
	again := tip.Records < news.Records || lock && needs.Size() > briefFetch
	if again {
		r.endTurn()
	}
	// Files come first, here as anywhere, so that no crash leaves a record without them.
	if err := r.stock(needs); err != nil {
		return err
	}
	if err := r.log.Copy(news.Lines, tip); err != nil {
		return err
	}
	r.advance(tip)
	r.watcher.wake()
	if again {
		r.flushIfDue(false)
		return errAgain
	}
	return nil
}

// checkNews replays other servers' commits as an audit would.
func (r *round) checkNews(lines []byte) (tip chain.Tip, needs Needs, err error) {
	fold := chain.Fold[record.Body]{From: r.at.Tip, Decode: rules.Check, Exact: true}
	fold.Apply = func(e *chain.Entry, body record.Body) error {
		err := rules.Replay(r.index, e, body)
		if err != nil && !r.rebuilt {
			index.Damaged(err)
		}
		needs.Note(body, r.memory)
		return err
	}
	tip, err = fold.Read(bytes.NewReader(lines))
	return tip, needs, blameShared(err)
}

func (r *round) memory(request int64) chain.Hash {
	found, _ := docs.FindRequest(r.index, request)
	return found.SHA256
}

func blameShared(err error) error {
	if _, bad := errors.AsType[*chain.Error](err); !bad {
		return err
	}
	return fault.Errorf(fault.BadChain, "the chain in the database is bad: %v", err).
		WithHint("This mirror has not taken that line in. Run `irind import` on the longest mirror, into a new database.")
}

// share makes a commit in the shared log, and only then in the mirror, which so is never ahead.
// After a failure the next round learns, as it would of anyone's commit, whether it was made.
func (r *round) share(c *chain.Commit, lines []byte) (err error) {
	if err := r.turn.Commit(c.Entries()); err != nil {
		return err
	}
	if err = r.dropRejected(c); err == nil {
		err = r.log.Copy(lines, c.Tip())
	}
	if err != nil {
		return fault.Errorf(fault.Unavailable, "the commit was made, but this server could not mirror it: %v", err)
	}
	return nil
}

// dropRejected deletes texts before the mirror has their rejection. Were the server to die between
// the two the other way round, a repeat could succeed elsewhere, and the text stay here for ever.
func (r *round) dropRejected(c *chain.Commit) error {
	var needs Needs
	for _, e := range c.Entries() {
		if e.Kind != (record.Ruling{}).Kind() {
			continue
		}
		body, err := rules.Decode(&e.Record)
		if err != nil {
			return err
		}
		needs.Note(body, r.memory)
	}
	return r.stock(needs)
}

func (r *round) endTurn() {
	if r.turn != nil {
		r.turn.End()
	}
}

// clock returns the round's time. Servers that share a log take it from there, so that they agree
// on when a lease ends.
func (r *round) clock() int64 {
	if r.turn != nil && r.now.IsZero() {
		return r.turn.News().Now
	}
	return r.Now().UnixMilli()
}

// Halts reports whether an error of a round is one that a mirror does not get over.
func Halts(err error) bool { return fault.Is(err, fault.BadChain) || fault.Is(err, fault.BadKey) }

// haltOn stops a mirror for good once a round has found a bad chain or the wrong keys, and returns the
// error to give.
func (s *Store) haltOn(err error) error {
	if s.shared == nil || !Halts(err) {
		return err
	}
	s.halted = BlameMirror(err)
	return s.halted
}
