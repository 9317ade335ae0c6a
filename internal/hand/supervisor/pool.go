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
	"github.com/irin/irin/internal/fault"
)

const (
	// longPoll is how long one claim waits for work.
	longPoll = 30 * time.Second
	// drainPoll is how long a draining pool waits for work before it asks again whether any is left.
	drainPoll = 50 * time.Millisecond
)

// A Pool runs a fresh hand for each directive, as many at once as the lanes have slots for.
type Pool struct {
	*Runner
	// Drain ends the pool when nothing is left to try.
	Drain bool
	// Report is called as each run ends, one at a time, and for each failure that does not stop the pool.
	Report func(Outcome, error)

	running     atomic.Int64
	mu          sync.Mutex
	undelivered map[directive.ID]bool
	fatal       error
}

// Run claims and runs until ctx ends, which interrupts the hands, or the pool is drained. It
// returns how many of the directives that it tried are still undelivered.
func (p *Pool) Run(ctx context.Context) (undelivered int, err error) {
	p.undelivered = map[directive.ID]bool{}
	claiming, stop := context.WithCancel(ctx)
	defer stop()
	var hands sync.WaitGroup
	for claiming.Err() == nil {
		u, err := p.next(claiming)
		if u == nil {
			p.fail(err)
			break
		}
		p.running.Add(1)
		hands.Go(func() {
			defer p.running.Add(-1)
			outcome, err := u.supervise(ctx)
			p.note(u, outcome, err)
			// What stopped this run from starting or closing would only use up the next one's attempts.
			if err != nil && !client.Temporary(err) {
				p.fail(err)
				stop()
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
	for {
		// Read before the claim: a run that ends after it may have put its directive back.
		idle := p.running.Load() == 0
		u, err := p.claim(ctx, wait)
		switch {
		case err == nil:
			return u, nil
		case ctx.Err() != nil:
			return nil, nil //nolint:nilerr // The end of ctx is how a pool is told to stop.
		case client.Temporary(err) && !p.Drain:
			p.note(nil, Outcome{}, err)
			clock.Pause(ctx, 2*retryAfter)
		case !fault.Is(err, fault.NothingToClaim):
			return nil, err
		case p.Drain && idle:
			if backlog, err := client.CheckBacklog.Do(ctx, p.Service, p.Claim); err != nil || !backlog.Waiting {
				return nil, err
			}
		}
		if p.Drain {
			wait = drainPoll
		}
	}
}

func (p *Pool) note(u *run, outcome Outcome, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if u != nil && outcome.Row.Status == client.Acked {
		delete(p.undelivered, u.claimed.Row.ID)
	} else if u != nil && p.Drain {
		p.undelivered[u.claimed.Row.ID] = true
	}
	p.Report(outcome, err)
}

func (p *Pool) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fatal == nil && !errors.Is(err, context.Canceled) {
		p.fatal = err
	}
}
