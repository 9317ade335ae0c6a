package supervisor

import (
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A claimer takes directives for a runner, one at a time. It has a sandbox ready before each claim,
// so that a machine that cannot make one claims nothing.
type claimer struct {
	*Runner
	box        *sandbox.Sandbox
	passedOver []directive.ID
}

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
		var objection error
		if u.place, objection = c.locate(&u.order, c.box); objection == nil {
			u.box, c.box = c.box, nil
			return u, nil
		}
		if err := u.release(ctx, objection); err != nil {
			return nil, err
		}
		if req.ID != "" {
			return nil, fault.Errorf(fault.NotActionable, "directive %s is passed over: %v", entry.Row.ID, objection).
				WithHint("No attempt was used. Run this in the subject's folder, or name one that holds it with --within.")
		}
		c.Note("%s is passed over: %v", entry.Row.ID, objection)
		c.passedOver = append(c.passedOver, entry.Row.ID)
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
