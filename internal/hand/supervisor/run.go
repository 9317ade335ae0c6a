package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/agent"
	"github.com/irin/irin/internal/hand/gateway"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// A run is one attempt under supervision.
type run struct {
	*Runner
	claims  *claimer
	lease   *client.Lease
	hand    client.Hand // speaks for the process, which never learns the handle
	claimed client.Entry
	order   directive.Envelope
	place   place
	// Secrets are the runner's, and the key of this run's gateway.
	Secrets secret.Set

	// These are set as the run is prepared.
	box       *sandbox.Sandbox // the hand's, and later the check's; replaced only under mu
	mailbox   *mailbox
	inputs    inputs
	original  *workspace.Snapshot
	workspace *workspace.Workspace
	grant     *client.Grant
	gateway   *gateway.Gateway // of the command that is running
	ledger    *ledger
	events    *agent.Reader // reads an agent's stdout

	output    *output
	says      says
	texts     *secret.Series // masks the texts of its calls, which the mailbox serves one at a time
	artifacts artifacts
	result    result

	mu      sync.Mutex
	state   state
	changed chan struct{} // wakes watch
}

func newRun(r *Runner, entry client.Entry) *run {
	row := &entry.Row
	hold := client.Hold{Target: client.Target{Scope: r.Claim.Scope, ID: row.ID.String()}, Handle: row.WorkerProvenance.OpaqueHandle}
	row.WorkerProvenance.OpaqueHandle = ""
	now := time.Now()
	u := &run{Runner: r, hand: client.Hand{Conn: r.Service, Hold: hold}, claimed: entry, changed: make(chan struct{}, 1)}
	u.lease = client.NewLease(u.hand, entry, clock.Millis(r.Claim.LeaseMS))
	u.lease.OnChange = u.leaseChanged
	u.state = state{lease: u.lease.State(), began: now, usedBefore: entry.Limits.UsedMS, heard: now}
	if u.Secrets = r.Secrets; r.Gateway != nil {
		u.Secrets = r.Secrets.Clone()
	}
	u.output = newOutput(u.Secrets, func() { u.hear((*state).hearOutput) })
	u.texts, u.says.log = u.Secrets.Series(), u.output.stream(io.Discard)
	return u
}

// supervise takes a claimed run to its end. Closing it must outlast ctx, which only interrupts the hand.
func (u *run) supervise(ctx context.Context) (Outcome, error) {
	background, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	defer u.cleanUp()
	leased, stop := context.WithCancel(u.lease.Keep(background))
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	if err := u.start(leased); err != nil {
		return u.abandon(ctx, err)
	}
	go u.mailbox.serve(background, u.answer)
	finishEcho := u.output.relay(background, u.hand, u.Echo)
	defer finishEcho()

	end := u.collect(background, u.watch(ctx))
	var failure error
	if end.cause == "" && u.Check != "" {
		end, failure = u.check(ctx, leased)
	}
	outcome, err := u.close(ctx, end)
	return outcome, cmp.Or(err, failure)
}

// abandon ends a run whose hand was not started. That costs an attempt only if the directive is the cause.
func (u *run) abandon(ctx context.Context, cause error) (Outcome, error) {
	lease := u.snapshot().lease
	switch {
	case errors.Is(cause, workspace.ErrDoesNotApply), errors.Is(cause, syscall.E2BIG), errors.Is(cause, errPatchDropped):
		return u.close(ctx, ending{cause: record.Exited, reason: u.reason("it was not started: " + cause.Error()), returned: true})
	case errors.Is(cause, sandbox.ErrStopped), closedByOthers(cause), lease.Ended != nil, !time.Now().Before(lease.Deadline):
		return u.close(ctx, u.tooLate())
	case ctx.Err() != nil:
		return Outcome{}, cmp.Or(u.release(ctx, errors.New("irin was interrupted before the hand started")), ctx.Err())
	case u.isSubjectsFault(cause):
		return Outcome{}, cmp.Or(u.claims.passOver(ctx, u, cause), errPassedOver)
	}
	failure := fault.Classify(machineFailure(cause))
	failure.Message = u.Secrets.Mask(failure.Message)
	if err := u.release(ctx, cause); err != nil {
		return Outcome{}, errors.Join(failure, err)
	}
	failure.Message += fmt.Sprintf("; directive %s was given back, and no attempt was used", u.claimed.Row.ID)
	return Outcome{}, failure
}

// cleanUp frees all that the run holds, and may be called again. Nothing here can lose work, and the
// reaper removes the sandbox even if closing it fails.
func (u *run) cleanUp() {
	if u.mailbox != nil {
		u.mailbox.close()
	}
	if u.gateway != nil {
		u.gateway.Close()
	}
	_ = u.box.Close()
	if u.original != nil {
		_ = u.original.Close()
	}
	u.artifacts.close()
	if u.result.reportFile != nil {
		_ = u.result.reportFile.Close()
	}
}

// tell says something of the run both in its output and to the user.
func (u *run) tell(format string, args ...any) {
	note := u.Secrets.Mask(fmt.Sprintf(format, args...))
	fmt.Fprintf(u.says.log, "[irin: %s]\n", note)
	if u.Echo == nil {
		u.Note("in the run of %s: %s", u.claimed.Row.ID, note)
	}
}
