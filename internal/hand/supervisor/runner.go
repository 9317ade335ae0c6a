// Package supervisor runs a command as the hand of a directive: it claims, confines, renews the
// lease, stops the hand at its boundary, and closes the run. It is `irin run` ([Runner.RunOne]) and
// `irin pool` ([Pool.Run]). To follow one run, start at supervise in run.go.
package supervisor

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// retryAfter is the pause after a request that failed for no fault of the run's.
const retryAfter = 500 * time.Millisecond

// A Runner holds all that is the same from one run to the next.
type Runner struct {
	Service client.Conn
	// Claim says what to take. Its Hand says how the command is confined.
	Claim client.ClaimRequest

	Args    []string // the command; its program is an absolute path
	Env     []string // its environment, but for irin's own variables
	Prompt  bool     // give it the order in plain words, and not the row
	WorkDir string   // where it starts, and may read, given the verb read; "" for nowhere
	Read    []string // what else it may then read
	Hide    []string // what it may never reach
	// Secrets are masked in all that comes from the hand.
	Secrets secret.Set

	// Signers, if there are any, are the only keys whose directives are run.
	Signers []ed25519.PublicKey
	// WorkerKey, if set, signs each account.
	WorkerKey ed25519.PrivateKey
	// Echo, if set, is shown the hand's output as it comes. It may block without harm.
	Echo io.Writer
}

// An Outcome is a directive after one run, and the end of what its hand printed.
type Outcome struct {
	client.Entry
	Tail []byte
	// ReportCut is how many bytes of the stdout that is its report were not kept.
	ReportCut int64
	// Fell tells of the first total spent that was below an earlier one.
	Fell string
	// Rescued tells what became of a finished report that the store did not get.
	Rescued string
}

// Delivered reports whether the run ended in a delivery.
func (o *Outcome) Delivered() bool {
	return o.Row.Run != nil && o.Row.Run.EndCause != nil && *o.Row.Run.EndCause == record.Delivered
}

// RunOne claims one directive and supervises its run. Ending ctx interrupts the run.
func (r *Runner) RunOne(ctx context.Context) (Outcome, error) {
	claimed, err := r.claim(ctx, clock.Millis(r.Claim.WaitMS))
	if err != nil {
		return Outcome{}, err
	}
	return claimed.supervise(ctx)
}

func (r *Runner) claim(ctx context.Context, wait time.Duration) (*run, error) {
	req := r.Claim
	req.WaitMS = wait.Milliseconds()
	entry, err := client.ClaimOne(ctx, r.Service, req)
	if err != nil {
		return nil, err
	}
	return newRun(r, entry), nil
}

// TrustedOrder returns what a row orders. With no signers, as on a local store, it checks nothing.
func TrustedOrder(row *client.Row, signers []ed25519.PublicKey, claim client.ClaimRequest) (directive.Envelope, error) {
	if len(signers) == 0 {
		return row.Order()
	}
	order, err := row.Verify(signers, claim)
	if fault.Is(err, fault.UnknownKey) {
		err = fault.Errorf(fault.UnknownKey, "directive %s is signed by %+.40q, which --key does not name", row.ID, row.Signature.KeyID).
			WithHint("Nothing was started. If that signer is to be trusted, add its public key with --key.")
	}
	return order, err
}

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
