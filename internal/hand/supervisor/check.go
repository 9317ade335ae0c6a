package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// Of a check's output, a verdict keeps the start and the end.
const checkStart, checkEnd = 256 << 10, 768 << 10

// A verdict is how the check went.
type verdict struct {
	ending string
	passed bool
	output sandbox.Capture
}

// check runs the check on a fresh copy with the patch applied, and returns how that ends the run. An error
// is a failure of the machine. Ending ctx interrupts the check, and leased also ends with the lease.
func (u *run) check(ctx, leased context.Context) (ending, error) {
	v := &verdict{output: sandbox.Capture{Head: checkStart, Tail: checkEnd}}
	if err := u.startCheck(leased, u.output.stream(&v.output)); err != nil {
		end := ending{cause: record.Interrupted, reason: u.reason("its check was not started: " + err.Error()), finished: true}
		switch s := u.snapshot(); {
		case errors.Is(err, workspace.ErrDoesNotApply):
			end.cause = record.GateRefused
		case time.Until(s.ceiling()) < grace:
			end.cause, end.reason = record.Ceiling, "too little of its ceiling was left for its check"
		case leased.Err() == nil:
			return end, machineFailure(fmt.Errorf("the check cannot be started: %w", err))
		}
		return end, nil
	}
	end := u.closeGateway(u.watch(ctx))
	u.output.masked.End(end.cause != "")
	v.ending, v.passed = cmp.Or(end.reason, sandbox.Exit{}.String()), end.cause == ""
	switch end.cause {
	case "":
		u.result.check = v
	case record.Exited:
		u.result.check, u.result.hint = v, u.box.Hint(v.output.Last(hintBytes))
		end.cause, end.reason = record.GateRefused, "its check failed ("+end.reason+")"
	case record.Ceiling, record.Limit:
		u.result.check = v
		fallthrough
	default: // A check that was stopped from outside has given no verdict.
		end.reason = "its check was stopped (" + end.reason + ")"
	}
	_ = u.box.Close() // the reaper cleans up even if this fails
	end.finished, end.returned = true, false
	return end, nil
}

// startCheck starts the check in a sandbox of its own, which has neither model nor mailbox.
func (u *run) startCheck(ctx context.Context, output io.Writer) error {
	var fresh *workspace.Workspace
	err := awaitRoom(ctx, func() (err error) {
		if err = u.replaceSandbox(sandbox.Policy{Read: u.readable(), Gateway: u.Proxy != nil}); err == nil {
			fresh, err = u.original.Copy(ctx, u.box)
		}
		if err == nil {
			err = fresh.Apply(ctx, bytes.NewReader(u.result.patch.Data))
		}
		if err != nil {
			_ = u.box.Close()
		}
		return err
	})
	if err != nil {
		return err
	}
	u.update(func(s *state) { s.checking, s.spoke = true, true })
	fmt.Fprintf(u.says.log, "[irin: checking with %s]\n", u.Check)
	env := u.environment(u.orderAt(fresh.Dir))
	if u.Proxy != nil {
		u.serve(u.Proxy)
		env = append(env, u.gateway.Env()...)
	}
	return u.launch(sandbox.Command{
		Args: []string{"/bin/sh", "-c", u.Check}, Dir: fresh.Dir, Env: env,
		Stdout: output, Stderr: output, Resources: sandbox.Resources(u.grant.Limits),
	})
}

// recordable puts a verdict's output in evidence, unless it is short.
func (u *run) recordable(ctx context.Context, v *verdict) (*record.Verdict, error) {
	head, cut := v.output.Start()
	output, err := u.hand.Account(ctx, kept(head, cut, v.output.End()))
	return &record.Verdict{Command: u.grant.Check, Ending: v.ending, Passed: v.passed, Output: output.Report, OutputFile: output.ReportFile}, err
}
