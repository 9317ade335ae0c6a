// Package supervise runs a command as the hand of a directive: it claims, confines, renews the
// lease, stops the hand at its boundary, and closes the run.
package supervise

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
)

// A Runner holds all that is the same from one run to the next.
type Runner struct {
	Service api.Service
	// Claim says what to take. Its Hand says how the command is confined.
	Claim api.ClaimRequest

	Args    []string // the command; its program is an absolute path
	Env     []string // its environment, but for irin's own variables
	Prompt  bool     // give it the order in plain words, and not the row
	WorkDir string   // where it starts, and may read, given the verb read; "" for nowhere
	Read    []string // what else it may then read
	Hide    []string // what it may never reach

	// Signers, if there are any, are the only keys whose directives are run.
	Signers []ed25519.PublicKey
	// WorkerKey, if set, signs each account.
	WorkerKey ed25519.PrivateKey
	// Echo, if set, is shown the hand's output as it comes. It may block without harm.
	Echo io.Writer
}

// An Outcome is a directive after one run, and the end of what its hand printed.
type Outcome struct {
	api.Entry
	Tail []byte
}

// Delivered reports whether the run ended in a delivery.
func (o *Outcome) Delivered() bool {
	return o.Row.Run != nil && o.Row.Run.EndCause != nil && *o.Row.Run.EndCause == record.Delivered
}

// RunOne claims one directive and sees it through. Ending ctx interrupts the run.
func (r *Runner) RunOne(ctx context.Context) (Outcome, error) {
	claimed, err := r.claim(ctx, time.Duration(r.Claim.WaitMS)*time.Millisecond)
	if err != nil {
		return Outcome{}, err
	}
	return claimed.see(ctx)
}

func (r *Runner) claim(ctx context.Context, wait time.Duration) (*run, error) {
	req := r.Claim
	req.WaitMS = wait.Milliseconds()
	claimed, err := r.Service.Claim(ctx, req)
	if err != nil {
		return nil, err
	}
	if len(claimed.Entries) != 1 || claimed.Entries[0].Row.Run == nil {
		return nil, errors.New("the claim was answered with no one open run")
	}
	return newRun(r, claimed.Entries[0]), nil
}

// TrustedOrder returns what a row orders, having checked its signature if there are signers to trust.
func TrustedOrder(row *api.Row, signers []ed25519.PublicKey, claim api.ClaimRequest) (directive.Envelope, error) {
	if len(signers) == 0 {
		return row.Order()
	}
	i := slices.IndexFunc(signers, func(key ed25519.PublicKey) bool { return directive.KeyID(key) == row.Signature.KeyID })
	if i < 0 {
		return directive.Envelope{}, api.Errorf(api.UnknownKey, "directive %s is signed by %+.40q, which --key does not name", row.ID, row.Signature.KeyID).
			WithHint("Nothing was started. If that signer is to be trusted, add its public key with --key.")
	}
	order, err := row.Signed().Verify(signers[i])
	if err == nil {
		err = errors.Join(row.Agrees(order), claim.Admits(order.Tenant), askedFor(claim, order))
	}
	return order, err
}

// askedFor refuses a sound directive that no honest server gives for this claim.
func askedFor(claim api.ClaimRequest, order directive.Envelope) error {
	asked := order.Terms.Topic == cmp.Or(claim.Topic, directive.DefaultTopic)
	if claim.ID != "" {
		asked = strings.HasPrefix(order.ID.String(), strings.ToLower(claim.ID))
	}
	if !asked || order.Verdict != fence.Act {
		return api.Errorf(api.BadEnvelope, "directive %s is not work that was asked for", order.ID).
			WithHint("Nothing was started. The server is faulty, or not to be trusted.")
	}
	return nil
}
