package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
)

// maxRoundRecords is how many records or items one round of long work handles before it releases the lock.
const maxRoundRecords = 20_000

// MaxRoundBytes is the same limit in bytes of the chain.
const MaxRoundBytes = 64 << 20

// RoundPause is the pause between the rounds of long work. flock is not fair, so without it no other process
// would get the lock.
const RoundPause = time.Millisecond

var (
	errAgain     = errors.New("there is more to catch up on")
	errPostponed = errors.New("records that are due must be written first")
	errAbandoned = errors.New("the operation was abandoned")
)

// A round is one holding of the lock.
type round struct {
	*Store
	log     *chain.Log
	index   *index.Index
	at      position // of the index in the chain
	session Session
	// rebuilt says that the index was rebuilt for these jobs, so any further damage is in the chain.
	rebuilt  bool
	caughtUp bool
	readOnly error // why the store cannot be written
}

// runRounds runs rounds until one has answered the jobs. It rebuilds a damaged index once.
func (s *Store) runRounds(jobs []*job) error {
	if s.halted != nil {
		return s.halted
	}
	rebuild, rebuilt := false, false
	for {
		err := s.runRound(jobs, rebuild, rebuilt)
		rebuild = errors.Is(err, index.ErrDamaged) && !rebuilt
		switch {
		case rebuild:
			rebuilt = true
		case errors.Is(err, errAgain):
			time.Sleep(RoundPause)
		case errors.Is(err, chain.ErrLockTimeout) && index.AdvancedWithin(s.Dir, chain.LockTimeout):
			// Nothing is stuck. Other processes are sharing long work, and flock has not yet chosen this one.
		default:
			s.halted = s.backend.Fatal(err)
			return cmp.Or(s.halted, err)
		}
	}
}

func (s *Store) runRound(jobs []*job, rebuild, rebuilt bool) (err error) {
	r := &round{Store: s, rebuilt: rebuilt}
	if err := r.openLog(); err != nil {
		return err
	}
	// Closing the descriptors releases the lock whatever Close says, and a commit stays made.
	defer func() { _ = r.log.Close() }()
	if handover(s.Dir).pending() {
		if err := r.finishSuccession(); err != nil {
			return err
		}
	}
	if jobs = r.refuseWrites(jobs); len(jobs) == 0 {
		return nil
	}
	earlier := s.index
	s.index = nil
	if r.index, err = index.Open(s.Dir, r.log.Mark(), r.readOnly, earlier); err != nil {
		return err
	}
	defer func() {
		s.rounds++
		if s.index != nil && (s.options.LongLived || r.index.ReadOnly()) {
			r.index.Suspend()
		} else {
			r.index.Close()
		}
	}()
	if rebuild {
		r.index.Reset()
	}
	err = index.Catch(func() error { return r.runJobs(jobs) })
	if err == nil || errors.Is(err, errAgain) {
		s.index = r.index
	}
	// A failed write changes the chain file too. Saving the mark keeps that from looking like an outside edit.
	if s.index != nil || r.caughtUp {
		if unsaved := r.index.SaveChainMark(r.log.Mark()); unsaved != nil && err == nil && r.readOnly == nil {
			s.warnUnwritten(unsaved)
		}
	}
	return err
}

// runJobs catches up, runs the views and then the updates, and commits.
func (r *round) runJobs(jobs []*job) (err error) {
	writes := slices.ContainsFunc(jobs, func(j *job) bool { return j.writes })
	if writes {
		if err := r.backend.CheckWritable(); err != nil {
			return err
		}
	}
	if err := r.catchUp(); err != nil {
		return err
	}
	local := Local{Log: r.log, Index: r.index, Tip: r.at.Tip, ReadOnly: r.readOnly, Rebuilt: r.rebuilt}
	if r.session, err = r.backend.Begin(local, writes); err != nil {
		return err
	}
	defer r.session.End()
	tip, current := r.session.Tip()
	if tip.Records > r.at.Records { // other servers have committed
		r.advance(tip)
		r.watcher.wake()
	}
	if !current {
		r.flushIfDue(false)
		return errAgain
	}
	if err := r.checkOwner(); err != nil {
		return err
	}
	if writes && chaintime.Load(r.index).Stopped {
		return errClosed(r.Dir)
	}
	tx := &Tx{Index: r.index, Now: r.FixedOr(r.session.Now()).UnixMilli(), store: r.Store, tip: r.at.Tip, chain: r.log}
	r.sweep(tx)
	if !outbox.RefreshViews(tx, tx.Now, maxRoundRecords) {
		if r.flush() {
			return errAgain
		}
		// The index cannot be written, so a next round would lose this progress. Finish now.
		outbox.RefreshViews(tx, tx.Now, math.MaxInt)
	}
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.writes || j.signs }) {
		if err := r.loadLogKey(); err != nil {
			return err
		}
		jobs = r.deferUnchecked(jobs)
		writes = slices.ContainsFunc(jobs, func(j *job) bool { return j.writes })
	}
	// Views run first, so that they see no record that is not yet flushed.
	for _, j := range jobs {
		if !j.writes {
			j.err = j.run(tx)
		}
	}
	if writes {
		err = r.write(tx, jobs)
		r.session.End()
		if err == nil {
			r.sweep(tx)
		}
	}
	if err == nil || errors.Is(err, errAgain) {
		r.flushIfDue(tx.keepDerived)
	}
	return err
}

// ErrReadOnly is the cause when an update meets a store that this process may only read.
var ErrReadOnly = errors.New("this command writes, and the store can only be read")

// openLog takes the lock. If the store cannot be written, it takes a shared lock, for reading.
func (r *round) openLog() (err error) {
	if err = r.backup; err == nil {
		r.log, err = chain.Open(r.Dir)
	}
	if r.backup != nil || durable.Denied(err) {
		r.readOnly = err
		r.log, err = chain.OpenReadOnly(r.Dir)
	}
	return err
}

// refuseWrites answers the jobs that a read-only store cannot run, and returns the others.
func (r *round) refuseWrites(jobs []*job) []*job {
	if r.readOnly == nil {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		if j.writes && r.backup != nil {
			j.err = readOnlyError{ErrBackup(r.Dir)}
		} else if j.writes {
			j.err = readOnlyError{fault.Errorf(fault.IO, "%v: %v", ErrReadOnly, r.readOnly).
				WithHint("Run it as the store's owner, on a file system that can be written.")}
		}
		return j.writes
	})
}

// A readOnlyError is shown as a fault, and also matches [ErrReadOnly].
type readOnlyError struct{ shown *fault.Error }

func (e readOnlyError) Error() string   { return e.shown.Message }
func (e readOnlyError) Unwrap() []error { return []error{e.shown, ErrReadOnly} }

// write adds the records that are due, then those of each update, and commits them together.
func (r *round) write(tx *Tx, jobs []*job) (err error) {
	if tx.commit, err = r.log.Begin(tx.Now); err != nil {
		return err
	}
	tx.by = LocalAuthor(r.Identity().Genesis)
	all, err := tx.AddDue()
	if err != nil {
		return err
	}
	if !all {
		if err := r.commit(tx); err != nil {
			return err
		}
		return errAgain
	}
	for _, j := range jobs {
		switch {
		case !j.writes:
		case tx.moreDue:
			j.err = errPostponed
		default:
			j.err = tx.Try(j.run)
		}
	}
	return r.commit(tx)
}

// commit makes the records durable. Nothing after that may fail the round, or its jobs would run twice.
func (r *round) commit(tx *Tx) error {
	c := tx.commit
	if len(c.Entries()) == 0 {
		return nil
	}
	if err := r.endShort(tx); err != nil {
		return err
	}
	if err := c.Sign(r.logKey.Private); err != nil {
		return err
	}
	// If the commit is not made, the round fails, and its tables are dropped.
	r.note(c)
	if tx.beforeCommit != nil {
		if err := tx.beforeCommit(c.Bytes()); err != nil {
			return err
		}
	}
	if err := r.session.Commit(c); err != nil {
		return err
	}
	_ = r.logKey.FinishRotation() // if it fails, the next commit tries again
	r.watcher.wake()
	return nil
}

func (r *round) note(c *chain.Commit) {
	entries := c.Entries()
	for i := range entries {
		lineindex.Note(r.index, &entries[i])
	}
	r.advance(c.Tip())
}
