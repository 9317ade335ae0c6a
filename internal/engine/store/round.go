package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/outbox"
)

// maxRoundRecords is how many records or items a round catches up on before it lets others have the lock.
const maxRoundRecords = 20_000

// MaxRoundBytes is how much of the chain a round reads for long work, however few records that is.
const MaxRoundBytes = 64 << 20

// RoundPause is the pause between the rounds of long work. flock is not fair, so without it no waiter
// would get in.
const RoundPause = time.Millisecond

var (
	errAgain     = errors.New("there is more to catch up on")
	errPostponed = errors.New("other records are owed first")
	errAbandoned = errors.New("the operation was abandoned")
)

// A round is one holding of the lock.
type round struct {
	*Store
	log     *chain.Log
	index   *index.Index
	at      anchor
	session Session
	// rebuilt says that this operation has had the index made anew, so it is no longer to blame.
	rebuilt  bool
	caughtUp bool
	readOnly error // why the store cannot be written
}

func (s *Store) runRounds(jobs []*job) error {
	if s.halted != nil {
		return s.halted
	}
	rebuild, rebuilt := false, false
	for {
		err := s.oneRound(jobs, rebuild, rebuilt)
		rebuild = errors.Is(err, index.ErrDamaged) && !rebuilt
		switch {
		case rebuild:
			rebuilt = true
		case errors.Is(err, errAgain):
			time.Sleep(RoundPause)
		case errors.Is(err, chain.ErrLockTimeout) && index.AdvancedWithin(s.Dir, chain.LockTimeout):
			// Nobody is stuck: others are taking turns at long work, and flock has passed this one over.
		default:
			s.halted = s.backend.Fatal(err)
			return cmp.Or(s.halted, err)
		}
	}
}

func (s *Store) oneRound(jobs []*job, rebuild, rebuilt bool) (err error) {
	r := &round{Store: s, rebuilt: rebuilt}
	if err := r.openLog(); err != nil {
		return err
	}
	// Closing the descriptors releases the lock whatever Close says, and a commit stays made.
	defer func() { _ = r.log.Close() }()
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
		if s.pace.tick(); s.index != nil && (s.pace.busy() || r.index.ReadOnly()) {
			r.index.Pause()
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
	// A write that failed has touched the chain too, and is no reason to suspect it.
	if s.index != nil || r.caughtUp {
		if unnoted := r.index.NoteChain(r.log.Mark()); unnoted != nil && err == nil && r.readOnly == nil {
			s.warnUnwritten(unnoted)
		}
	}
	return err
}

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
	if tip.Records > r.at.Records {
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
	tx := &Tx{Index: r.index, Now: r.FixedOr(r.session.Now()).UnixMilli(), tip: r.at.Tip, chain: r.log, checked: r.checked}
	if !outbox.RefreshViews(tx, tx.Now, maxRoundRecords) {
		if r.flush() {
			return errAgain
		}
		// The next round would only start over, so on a full disk this one does it all.
		outbox.RefreshViews(tx, tx.Now, math.MaxInt)
	}
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.writes || j.signs }) {
		if err := r.logKey.Load(r.at.Key); err != nil {
			return err
		}
	}
	// Readers go first, so that they see nothing that is not flushed.
	for _, j := range jobs {
		if !j.writes {
			j.err = j.run(tx)
		}
	}
	if writes {
		err = r.write(tx, jobs)
		r.session.End()
	}
	if err == nil || errors.Is(err, errAgain) {
		r.flushIfDue(tx.keepDerived)
	}
	return err
}
