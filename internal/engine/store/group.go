package store

import (
	"cmp"
	"crypto"
	"errors"
	"runtime"
	"sync"

	"github.com/irin/irin/internal/base/sshagent"
)

// View runs f on the present state. Like [Store.Update], it may run f again after finding the
// index damaged, so f must start afresh each time.
func (s *Store) View(f func(*Tx) error) error { return s.do(&job{run: f}) }

// Update runs f on the present state, and returns once the records that it added are flushed.
// If f fails, none of them is written.
func (s *Store) Update(f func(*Tx) error) error { return s.do(&job{run: f, writes: true}) }

// Attest is [Store.View] with the log key in force, for signing statements about the chain.
func (s *Store) Attest(f func(*Tx, crypto.Signer) error) error {
	return s.do(&job{run: func(tx *Tx) error { return f(tx, s.logKey.Private) }, signs: true})
}

// A job is one call of View, Update or Attest.
type job struct {
	run    func(*Tx) error
	writes bool
	signs  bool // it needs the log key
	err    error
	lead   chan bool // receives true if this job must lead the next round, or false once another has run it

	key       crypto.Signer // to check, with [errKeyInDoubt]
	keyChecks int
}

// A groupCommit collects the jobs that arrive during one round, so that they share the lock and the flush of
// the next. The first of them leads that round: it runs them all on its own goroutine.
type groupCommit struct {
	mu      sync.Mutex
	waiting []*job
	busy    bool
}

func (s *Store) do(j *job) error {
	for {
		switch err := s.joinGroup(j); {
		case errors.Is(err, errKeyInDoubt):
			j.keyChecks++
			if err := s.checkKey(j.key); err != nil {
				return err
			}
		case !errors.Is(err, errPostponed):
			return err
		}
	}
}

func (s *Store) joinGroup(j *job) error {
	g := &s.group
	j.lead = make(chan bool, 1)
	g.mu.Lock()
	g.waiting = append(g.waiting, j)
	if !g.busy {
		g.busy = true
		j.lead <- true
	}
	g.mu.Unlock()
	if lead := <-j.lead; !lead {
		return j.err
	}

	if s.options.LongLived {
		// This lets requests that are almost ready join the round. Without it, the benchmark's server row
		// takes 4% longer on two cores, and 69% longer on one.
		runtime.Gosched()
	}
	g.mu.Lock()
	jobs := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	err := errAbandoned
	defer func() { g.finish(jobs, err) }()
	err = s.run(jobs)
	return j.outcome(err)
}

// outcome returns a job's error, given its round's. Views run before the seal, and do not depend on it.
func (j *job) outcome(round error) error {
	if round != nil && !j.writes && sshagent.Failed(round) {
		return j.err
	}
	return cmp.Or(round, j.err)
}

// finish answers a round's jobs and passes the lead on. It is deferred, so that a panic in one job
// does not leave the others waiting for ever.
func (g *groupCommit) finish(jobs []*job, err error) {
	for _, j := range jobs {
		j.err = j.outcome(err)
		j.lead <- false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.busy = len(g.waiting) > 0; g.busy {
		g.waiting[0].lead <- true
	}
}
