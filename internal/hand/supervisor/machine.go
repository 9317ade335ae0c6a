package supervisor

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

func (r *Runner) handPolicy() sandbox.Policy {
	return sandbox.Policy{Net: r.Claim.Hand == record.Networked, Gateway: r.Gateway != nil}
}

// openSandbox returns a sandbox from which the store and the keys are hidden.
func (r *Runner) openSandbox(policy sandbox.Policy) (*sandbox.Sandbox, error) {
	if r.Claim.Hand == record.Unconfined {
		return sandbox.Open(nil)
	}
	policy.Hide = r.Hide
	return sandbox.Open(&policy)
}

// replaceSandbox removes the run's sandbox, whose room may be needed, and gives it a new one.
func (u *run) replaceSandbox(policy sandbox.Policy) error {
	_ = u.box.Close() // the reaper cleans up even if this fails
	box, err := u.openSandbox(policy)
	if err == nil {
		u.update(func(*state) { u.box = box })
	}
	return err
}

// awaitRoom repeats, for some eight seconds, what fails for a full disk. Another hand may have filled
// it, in the moment before being stopped at its limit. A failed try must free what it has taken.
func awaitRoom(ctx context.Context, try func() error) error {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		err := try()
		if full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); !full || pause > 4*time.Second || !clock.Pause(ctx, pause) {
			return err
		}
	}
}

// machineFailure gives its code to a failure of this machine. Unlike a busy store, it is not worth waiting out.
func machineFailure(err error) error {
	if _, ok := errors.AsType[*sandbox.LevelError](err); ok {
		return fault.Errorf(fault.CannotConfine, "%v", err).
			WithHint("`irin doctor` says what this machine lacks. --unconfined runs the command with all of your rights.")
	}
	if _, ok := errors.AsType[*sandbox.CredentialError](err); ok {
		return fault.Errorf(fault.CannotConfine, "%v", err).
			WithHint("Move the credentials out of it, or use --workspace. --read of that very file gives them to the command.")
	}
	if _, named := errors.AsType[*fault.Error](err); named {
		return err
	}
	return fault.Errorf(fault.IO, "%v", err)
}
