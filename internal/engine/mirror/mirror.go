// Package mirror lets several servers write one log. The log is in a database (see [Shared]), and each
// server's store is a local copy of it, from which all reads are answered.
//
// A mirror does not trust the database: it checks every line as an audit would before it copies it.
// [Join] starts a mirror, and [New] returns the backend with which to open its store.
package mirror

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/record"
)

// Shared is a log that several servers write. It orders their commits and tells the time. Whatever it
// returns or reports as done is durable, even across a failover.
type Shared interface {
	// Begin starts a transaction for a mirror that has the given number of records. With lock, it first
	// waits for other writers, and keeps them out until the transaction ends.
	Begin(records int64, lock bool) (Transaction, error)

	// PutBlob returns once the blob is durable. It does not read content if it has the blob already.
	PutBlob(kind blob.Kind, hash chain.Hash, content io.Reader) error
	// GetBlob passes a blob to use, or fails with [io/fs.ErrNotExist].
	GetBlob(kind blob.Kind, hash chain.Hash, use func(io.Reader) error) error
	store.Collector
	// TryLock takes a named lock over all the log's servers, or fails with [store.ErrTaken].
	TryLock(name string) (unlock func(), err error)
}

// A Transaction is one read of a shared log, and at most one commit.
type Transaction interface {
	// State returns what the log held when the transaction began.
	State() *State
	// Commit adds sealed records, durably, and ends a transaction that has the lock. After an error
	// they are either all there or all absent. The blobs that they give up are deleted in the same step.
	Commit(entries []chain.Entry, givenUp map[blob.Kind][]chain.Hash) error
	// End gives up the lock, if the transaction still has it.
	End()
}

// State describes a shared log to one mirror.
type State struct {
	Now     int64      // Unix milliseconds
	Records int64      // in the shared log
	Last    chain.Hash // of the shared log's line at the position of the mirror's last line
	Lines   []byte     // whole commits that follow that line, perhaps not all of them
}

// CheckMirror refuses a shared log that does not begin with the chain that ends at tip.
func (s *State) CheckMirror(tip chain.Tip) error {
	switch {
	case s.Records < tip.Records:
		return fault.Errorf(fault.BadChain, "the database is behind this mirror: it has %d records of %d", s.Records, tip.Records).
			WithHint("Keep every mirror. Stop all servers, then run `irind import` on the longest one to put the records back.")
	case s.Last != tip.Hash:
		return fault.Errorf(fault.BadChain, "the database is apart from this chain: its line %d is another", tip.Records).
			WithHint("Keep both as evidence. `irin chain verify` on each mirror shows which history it holds.")
	}
	return nil
}

// New returns the backend for the store in dir, which must be a mirror of shared.
func New(dir string, shared Shared) store.Backend { return &backend{shared, shared, dir} }

type backend struct {
	store.Collector
	shared Shared
	dir    string
}

func (*backend) CheckWritable() error                  { return nil }
func (b *backend) TryLock(name string) (func(), error) { return b.shared.TryLock(name) }
func (b *backend) Blobs(kind blob.Kind) blob.Store     { return b.blobs(kind) }

// Fatal stops a mirror for good once it has found a bad chain or the wrong keys.
func (*backend) Fatal(err error) error {
	if !Halts(err) {
		return nil
	}
	return Blame(err)
}

// Halts reports whether an error is one after which a mirror stops.
func Halts(err error) bool { return fault.Is(err, fault.BadChain) || fault.Is(err, fault.BadKey) }

// Blame adds the remedy to an error in a mirror's own chain file. It differs from that of other stores.
func Blame(err error) error {
	if _, bad := errors.AsType[*chain.Error](err); !bad {
		return err
	}
	return fault.Errorf(fault.BadChain, "%v", err).WithHint("Check that keys/ is the log's. " + store.FetchAgain)
}

// A session is one round of a mirror.
type session struct {
	*backend
	Transaction
	local   store.Local
	current bool
}

func (b *backend) Begin(local store.Local, write bool) (store.Session, error) {
	if local.ReadOnly != nil {
		return nil, local.ReadOnly
	}
	if err := local.Log.DropTorn(); err != nil {
		return nil, err
	}
	transaction, err := b.shared.Begin(local.Tip.Records, write)
	if err != nil {
		return nil, err
	}
	s := &session{backend: b, Transaction: transaction, local: local, current: true}
	// Catch, so that a damaged index does not unwind past here with the shared log still locked.
	if err := index.Catch(func() error { return s.follow(write) }); err != nil {
		s.End()
		return nil, err
	}
	return s, nil
}

func (s *session) Tip() (chain.Tip, bool) { return s.local.Tip, s.current }

// Now is the shared log's time, so that all its servers agree on when a lease ends.
func (s *session) Now() time.Time { return time.UnixMilli(s.State().Now) }

// maxLockedFetch is the most bytes of blobs that a mirror fetches while other writers wait for it.
const maxLockedFetch = 1 << 20

// follow copies other servers' commits to the mirror.
func (s *session) follow(locked bool) error {
	state := s.State()
	if err := state.CheckMirror(s.local.Tip); err != nil || len(state.Lines) == 0 {
		return err
	}
	tip, refs, err := s.replay(state.Lines)
	if err != nil {
		return err
	}
	if tip.Records < state.Records || locked && refs.Size() > maxLockedFetch {
		s.current = false
		s.End()
	}
	// Blobs are written first, so that no crash leaves a record without them.
	if err := s.syncBlobs(refs); err != nil {
		return err
	}
	s.local.Tip = tip
	return s.local.Log.Copy(state.Lines, tip)
}

// replay checks other servers' commits as an audit would, and applies them to the tables.
func (s *session) replay(lines []byte) (tip chain.Tip, refs blob.Refs, err error) {
	fold := chain.Fold[record.Body]{From: s.local.Tip, Decode: rules.Check, Exact: true}
	fold.Apply = func(e *chain.Entry, body record.Body) error {
		err := rules.Replay(s.local.Index, e, body)
		if err != nil && !s.local.Rebuilt {
			index.Damaged(err)
		}
		refs.Note(body, s.memory)
		return err
	}
	tip, err = fold.Read(bytes.NewReader(lines))
	return tip, refs, blameShared(err)
}

func (s *session) memory(request int64) chain.Hash {
	found, _ := docs.FindRequest(s.local.Index, request)
	return found.SHA256
}

func blameShared(err error) error {
	if _, bad := errors.AsType[*chain.Error](err); !bad {
		return err
	}
	return fault.Errorf(fault.BadChain, "the chain in the database is bad: %v", err).
		WithHint("This mirror has not taken that line in. Run `irind import` on the longest mirror, into a new database.")
}

// Commit writes to the shared log first, so that the mirror is never ahead of it. After a failure, the
// next round learns whether the commit was made, as it learns of any other server's.
func (s *session) Commit(c *chain.Commit) error {
	givenUp, err := s.givenUp(c)
	if err != nil {
		return err
	}
	if err := s.Transaction.Commit(c.Entries(), givenUp); err != nil {
		return err
	}
	if err := s.local.Log.Append(c, nil); err != nil {
		return fault.Errorf(fault.Unavailable, "the commit was made, but this server could not mirror it: %v", err)
	}
	return nil
}

// givenUp returns the evidence that a commit drops, and the memories that it rejects.
func (s *session) givenUp(c *chain.Commit) (map[blob.Kind][]chain.Hash, error) {
	var refs blob.Refs
	for _, e := range c.Entries() {
		if e.Kind != (record.Ruling{}).Kind() && e.Kind != (record.Drop{}).Kind() {
			continue
		}
		body, err := rules.Decode(&e.Record)
		if err != nil {
			return nil, err
		}
		refs.Note(body, s.memory)
	}
	return refs.GivenUp(), nil
}
