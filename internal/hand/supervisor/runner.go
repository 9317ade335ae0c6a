// Package supervisor runs a command as the hand of a directive: it claims, confines, renews the
// lease, stops the hand at its boundary, and closes the run. It is `irin run` ([Runner.RunOne]) and
// `irin pool` ([Pool.Run]). To follow one run, start at supervise in run.go.
package supervisor

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// retryAfter is the pause after a request that failed for no fault of the run's.
const retryAfter = 500 * time.Millisecond

// A Runner holds all that is the same from one run to the next.
type Runner struct {
	Service client.Conn
	// Claim says what to take. Its Hand says how the command is confined.
	Claim client.ClaimRequest

	Args   []string // the command; its program is an absolute path
	Env    []string // the environment that any command gets
	Passed []string // the variables that the user gives this one
	Prompt bool     // give it the order in plain words, and not the row
	// Secrets are masked in all that comes from the hand.
	Secrets secret.Set

	WorkDir string   // the real path of the working folder; "" if a hand may not have it
	Within  []string // the real paths of more folders, in which it may have its subject
	Read    []string // what else it may read, given the verb read
	Hide    []string // what it may never reach
	Limits  sandbox.Resources

	// Workspace gives the hand a copy of its folder, and keeps what it changes as a patch.
	Workspace bool
	// Check, if set, is a line of shell that must pass on another copy, with that patch applied.
	Check string
	Model

	// Signers, if there are any, are the only keys whose directives are run.
	Signers []ed25519.PublicKey
	// WorkerKey, if set, signs each account.
	WorkerKey crypto.Signer
	// Echo, if set, is shown the hand's output as it comes. It may block without harm.
	Echo io.Writer
	// Note is given what the user should know and no row shows. Runs call it at the same time.
	Note func(format string, args ...any)

	program programHash
}

// An Outcome is a directive after one run, and what helps to explain that run.
type Outcome struct {
	client.Entry
	Tail []byte // the end of the output
	Hint string // what its output suggests that the sandbox denied it
	Fell string // the first total spent that was below an earlier one
	// DailyCap says that the run was stopped by the cap on what all hands may spend in a day.
	DailyCap bool
	// Misconfigured says that the run failed for a wrong key or a missing price, as every later one would.
	Misconfigured bool
}

// EndedAs reports whether the run ended for one of the causes.
func (o *Outcome) EndedAs(causes ...record.Cause) bool {
	return o.Row.Run != nil && o.Row.Run.EndCause != nil && slices.Contains(causes, *o.Row.Run.EndCause)
}

// RunOne claims one directive and supervises its run. Ending ctx interrupts the run.
func (r *Runner) RunOne(ctx context.Context) (Outcome, error) {
	claims := r.newClaimer()
	defer claims.close()
	for until := time.Now().Add(clock.Millis(r.Claim.WaitMS)); ; {
		claimed, err := claims.next(ctx, max(0, time.Until(until)).Round(time.Millisecond), nil)
		if err != nil {
			return Outcome{}, err
		}
		if outcome, err := claimed.supervise(ctx); !errors.Is(err, errPassedOver) {
			return outcome, err
		}
	}
}
