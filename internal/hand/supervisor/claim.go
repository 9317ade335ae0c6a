package supervisor

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A claimer takes directives for a runner, one at a time. It has a sandbox ready before each claim,
// so that a machine that cannot make one claims nothing.
type claimer struct {
	*Runner
	box *sandbox.Sandbox

	mu         sync.Mutex
	passedOver []directive.ID
}

// errPassedOver ends a run that was given back, so that the next directive can be tried.
var errPassedOver = errors.New("the directive was passed over")

func (r *Runner) newClaimer() *claimer {
	go func() { _, _ = r.program.get(r.Args[0]) }() // so that the first grant need not wait for it
	return &claimer{Runner: r}
}

func (c *claimer) close() {
	if c.box != nil {
		_ = c.box.Close() // the reaper cleans up even if this fails
	}
}

func (c *claimer) request(skip []directive.ID) client.ClaimRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	req := c.Claim
	req.Skip = slices.Concat(c.passedOver, skip)
	return req
}

// next claims a directive that this runner can work on. It gives back any other, at no cost of an attempt.
func (c *claimer) next(ctx context.Context, wait time.Duration, skip []directive.ID) (*run, error) {
	if c.box == nil {
		err := awaitRoom(ctx, func() (err error) {
			c.box, err = c.openSandbox(c.handPolicy())
			return err
		})
		if err != nil {
			return nil, machineFailure(err)
		}
	}
	for until := time.Now().Add(wait); ; wait = max(0, time.Until(until)) {
		// A run whose account could not be signed would be wasted.
		if err := sshagent.Check(c.WorkerKey); err != nil {
			return nil, err
		}
		req := c.request(skip)
		req.WaitMS = wait.Milliseconds()
		entry, err := client.ClaimOne(ctx, c.Service, req)
		if err != nil {
			return nil, err
		}
		u := newRun(c.Runner, entry)
		if u.order, err = TrustedOrder(&u.claimed.Row, c.Signers, c.Claim); err != nil {
			// This does use an attempt, or else the directive would be in the way of every later claim.
			stop := client.StopRequest{Hold: u.hand.Hold, Cause: record.Exited, Reason: u.reason("it was not started: " + err.Error())}
			_, stopping := client.Stop.Do(context.WithoutCancel(ctx), c.Service, stop)
			return nil, errors.Join(err, stopping)
		}
		// A run may have passed it over while this claim was waiting.
		if slices.Contains(c.request(nil).Skip, entry.Row.ID) {
			if err := u.release(ctx, errPassedOver); err != nil {
				return nil, err
			}
			continue
		}
		var objection error
		u.place, objection = c.locate(&u.order, c.box)
		if objection = cmp.Or(objection, c.checkBudget(u.order.Terms)); objection == nil {
			u.claims, u.box, c.box = c, c.box, nil
			return u, nil
		}
		if err := c.passOver(ctx, u, objection); err != nil {
			return nil, err
		}
	}
}

// passOver gives back a run that has not started, and claims its directive no more. It is an error if that
// very directive was asked for.
func (c *claimer) passOver(ctx context.Context, u *run, why error) error {
	id, reason := u.claimed.Row.ID, u.Secrets.Mask(why.Error())
	c.mu.Lock()
	c.passedOver = append(c.passedOver, id)
	c.mu.Unlock()
	if err := u.release(ctx, why); err != nil {
		return err
	}
	if c.Claim.ID == "" {
		c.Note("%s is passed over: %s", id, reason)
		return nil
	}
	hint := "No attempt was used."
	if u.place.dir == "" {
		hint += " Run this in the subject's folder, or name one that holds it with --within."
	}
	return fault.Errorf(fault.NotActionable, "directive %s is passed over: %s", id, reason).WithHint("%s", hint)
}

// noteUnsuited says if work is left that the store did not even offer, because this runner could not do it.
func (c *claimer) noteUnsuited(ctx context.Context) {
	req := c.request(nil)
	if len(req.Within) == 0 && !req.Workspace {
		return
	}
	req.Within, req.Workspace = nil, false
	if backlog, err := client.CheckBacklog.Do(ctx, c.Service, client.BacklogRequest{ClaimRequest: req}); err == nil && backlog.Waiting {
		c.Note("some directives are passed over, and hold up any later steps of their queues: each has a subject outside " +
			"the working folder and each --within, or lacks a verb that --workspace needs; `irin outbox list` shows them")
	}
}

// release takes back the claim of a run that has not started, even if ctx has ended.
func (u *run) release(ctx context.Context, why error) error {
	req := client.ReleaseRequest{Hold: u.hand.Hold, Reason: u.reason(why.Error())}
	_, err := whileLeased(ctx, u.lease, func(ctx context.Context) (client.Changed, error) { return client.Release.Do(ctx, u.Service, req) })
	if closedByOthers(err) {
		return nil
	}
	return err
}

// whileLeased repeats a request, if the store is busy or unreachable, for as long as the lease lasts.
func whileLeased[T any](ctx context.Context, lease *client.Lease, request func(context.Context) (T, error)) (T, error) {
	window, done := client.RetryWindow(ctx, time.Until(lease.State().Deadline))
	defer done()
	return client.Retry(window, request)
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
