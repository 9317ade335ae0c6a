package store

import (
	"crypto/ed25519"
	"errors"
	"runtime"
	"sync"
)

// View runs f on the present state. Like [Store.Update], it may run f again after finding the
// index damaged, so f must start afresh each time.
func (s *Store) View(f func(*Tx) error) error { return s.do(&job{run: f}) }

// Update runs f on the present state, and returns once the records that it added are flushed.
// If f fails, none of them is written.
func (s *Store) Update(f func(*Tx) error) error { return s.do(&job{run: f, writes: true}) }

// Attest is [Store.View] with the log key in force, for signing statements about the chain.
func (s *Store) Attest(f func(*Tx, ed25519.PrivateKey) error) error {
	return s.do(&job{run: func(tx *Tx) error { return f(tx, s.logKey.Private) }, signs: true})
}

type job struct {
	run    func(*Tx) error
	writes bool
	signs  bool
	err    error
	turn   chan bool // true: lead the next round; false: done
}

// A queue gathers the jobs that arrive during one round for the next, so that they share its lock
// and its flush. The first in line leads a round, on its own goroutine.
type queue struct {
	mu      sync.Mutex
	waiting []*job
	busy    bool
}

func (s *Store) do(j *job) error {
	for {
		if err := s.joinRound(j); !errors.Is(err, errPostponed) {
			return err
		}
	}
}

func (s *Store) joinRound(j *job) error {
	q := &s.queue
	j.turn = make(chan bool, 1)
	q.mu.Lock()
	q.waiting = append(q.waiting, j)
	if !q.busy {
		q.busy = true
		j.turn <- true
	}
	q.mu.Unlock()
	if lead := <-j.turn; !lead {
		return j.err
	}

	if s.pace.busy() {
		runtime.Gosched() // requests that are nearly here join this round; on one core, none would
	}
	q.mu.Lock()
	jobs := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	err := errAbandoned
	defer func() { q.finish(jobs, err) }()
	err = s.run(jobs)
	if err != nil {
		return err
	}
	return j.err
}

// finish answers a round's jobs and passes the lead on. It is deferred, so that a panic in one job
// does not leave the others waiting for ever.
func (q *queue) finish(jobs []*job, err error) {
	for _, j := range jobs {
		if err != nil {
			j.err = err
		}
		j.turn <- false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy = len(q.waiting) > 0; q.busy {
		q.waiting[0].turn <- true
	}
}
