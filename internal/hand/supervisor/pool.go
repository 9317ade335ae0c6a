package supervisor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

const (
	// longPoll is how long one claim waits for work.
	longPoll = 30 * time.Second
	// drainPoll is how long a draining pool waits for work before it asks again whether any is left.
	drainPoll = 50 * time.Millisecond
	// lastClaim is how long a failing pool lets its waiting claim return. A released directive wakes that
	// claim, and to hang up just then could leave a run whose handle nobody has.
	lastClaim = 2 * time.Second
)

// A Pool runs a fresh hand for each directive, as many at once as the lanes have slots for.
type Pool struct {
	*Runner
	// Drain ends the pool when nothing is left to try.
	Drain bool
	// Report is called as each run ends, one at a time, and for each failure that does not stop the pool.
	Report func(Outcome, error)

	claims  *claimer
	breaker *breaker
	running atomic.Int64

	mu          sync.Mutex
	undelivered map[directive.ID]bool
	putOff      int // runs that the daily cap has ended since the last delivery
	fatal       error
}

// Run claims and runs until ctx ends, which interrupts the hands, or the pool is drained. It
// returns how many of the directives that it tried are still undelivered.
func (p *Pool) Run(ctx context.Context) (undelivered int, err error) {
	p.undelivered, p.claims, p.breaker = map[directive.ID]bool{}, p.newClaimer(), newBreaker()
	defer p.claims.close()
	claiming, stop := context.WithCancel(ctx)
	defer stop()
	var hands sync.WaitGroup
	for {
		u, err := p.next(claiming)
		if u == nil {
			p.fail(err)
			break
		}
		p.running.Add(1)
		hands.Go(func() {
			defer p.running.Add(-1)
			outcome, err := u.supervise(ctx)
			if errors.Is(err, errPassedOver) {
				return
			}
			if err == nil && outcome.Misconfigured {
				err = fault.Errorf(fault.Undelivered, "the pool stops, since every run would fail as this one did: %s", outcome.Row.Run.Reason)
			}
			// What stopped this run from starting or closing would stop the next one too.
			if err != nil && !client.Temporary(err) {
				p.fail(err)
				time.AfterFunc(lastClaim, stop)
			}
			p.note(u, outcome, err)
			if outcome.DailyCap && err == nil {
				p.noteDailyCap(ctx, time.UnixMilli(outcome.NowMS))
			}
		})
	}
	hands.Wait()
	return len(p.undelivered), p.fatal
}

// next returns the next run, or nil when the pool is to end.
func (p *Pool) next(ctx context.Context) (*run, error) {
	wait := longPoll
	if p.Drain {
		wait = 0
	}
	for ctx.Err() == nil && !p.failed() {
		// Read before the claim: a run that ends after it may have put its directive back.
		idle := p.running.Load() == 0
		u, err := p.claim(ctx, wait)
		switch {
		case u != nil:
			return u, nil
		case ctx.Err() != nil:
		case client.Temporary(err) && (!p.Drain || !idle):
			p.note(nil, Outcome{}, err)
			clock.Pause(ctx, 2*retryAfter)
		case err != nil:
			return nil, err
		case p.Drain && idle:
			if backlog, err := client.CheckBacklog.Do(ctx, p.Service, client.BacklogRequest{ClaimRequest: p.claims.request(nil)}); err != nil {
				return nil, err
			} else if !backlog.Waiting {
				p.claims.noteUnsuited(ctx)
				return nil, nil
			}
		}
		if p.Drain {
			wait = drainPoll
		}
	}
	return nil, nil
}

// claim returns no run and no error if there is nothing to start now.
func (p *Pool) claim(ctx context.Context, wait time.Duration) (*run, error) {
	if left := p.breaker.left(); left > 0 {
		p.breaker.wait(ctx, min(left, time.Second))
		return nil, nil
	}
	skip := p.breaker.hadTheirTurn()
	if len(skip) > 0 {
		wait = 0
	}
	u, err := p.claims.next(ctx, wait, skip)
	if fault.Is(err, fault.NothingToClaim) {
		if len(skip) > 0 {
			p.breaker.newRound()
		}
		return nil, nil
	}
	if err != nil || !p.failed() && p.breaker.admit(time.Now()) {
		return u, err
	}
	defer u.cleanUp()
	return nil, u.release(ctx, errors.New("the pool paused or stopped while the claim was waiting"))
}

func (p *Pool) note(u *run, outcome Outcome, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Report(outcome, err)
	if u == nil {
		return
	}
	if outcome.Row.Status == client.Acked {
		delete(p.undelivered, u.claimed.Row.ID)
		p.putOff = 0
	} else if p.Drain {
		p.undelivered[u.claimed.Row.ID] = true
	}
	if pause := p.breaker.note(&outcome.Row, u.snapshot().began, time.Now()); pause > 0 && p.fatal == nil {
		p.Note("every job is failing, so the pool pauses for %s and then tries one; a delivery ends the pause", text.Duration(pause.Milliseconds()))
	}
}

// noteDailyCap keeps the pool from using an attempt of each directive to learn the same thing. One large call
// that does not fit says little of the other jobs, so while much of the cap is left the pool tries a few more.
func (p *Pool) noteDailyCap(ctx context.Context, storeTime time.Time) {
	backlog, err := client.CheckBacklog.Do(ctx, p.Service, client.BacklogRequest{ClaimRequest: client.ClaimRequest{Scope: p.Claim.Scope}, DailyCap: true})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.putOff++; err == nil && !backlog.DaySpent && p.putOff < outageAfter {
		return
	}
	const day = 24 * time.Hour
	left := storeTime.Truncate(day).Add(day).Sub(storeTime)
	// Without its monotonic reading, the time also passes while the machine sleeps.
	if p.breaker.holdUntil(time.Now().Add(left).Round(0)) && !p.Drain {
		p.Note("the daily cap is reached, so the pool pauses until the next UTC day; if you raise the cap, start the pool again")
	}
	if p.Drain && p.fatal == nil {
		p.fatal = fault.Errorf(fault.OverCeiling, "the daily cap was reached before the pool was drained").
			WithHint("Start it again on the next UTC day. To go on today, raise the cap with `irin config set`, and then " +
				"requeue each directive that it stopped with `irin outbox extend ID --attempts +1`.")
	}
}

func (p *Pool) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fatal == nil && !errors.Is(err, context.Canceled) {
		p.fatal = err
	}
}

func (p *Pool) failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fatal != nil
}
