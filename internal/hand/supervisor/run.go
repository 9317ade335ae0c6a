package supervisor

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A run is one attempt under supervision.
type run struct {
	*Runner
	hand    Hand // speaks for the process, which never learns the handle
	claimed client.Entry
	box     *sandbox.Sandbox
	output  *output
	says    says
	texts   *secret.Series // those in its calls, which the mailbox serves one at a time
	// reportCut is how many bytes the report lacks, once the run is closed.
	reportCut int64

	mu      sync.Mutex
	state   state
	changed chan struct{} // wakes the watch over the boundaries
}

func newRun(r *Runner, entry client.Entry) *run {
	row := &entry.Row
	hold := client.Hold{Target: client.Target{Scope: r.Claim.Scope, ID: row.ID.String()}, Handle: row.WorkerProvenance.OpaqueHandle}
	row.WorkerProvenance.OpaqueHandle = ""
	now := time.Now()
	u := &run{Runner: r, hand: Hand{Service: r.Service, Hold: hold}, claimed: entry, changed: make(chan struct{}, 1)}
	u.state = state{entry: entry, began: now, usedBefore: entry.Limits.UsedMS, heard: now, leaseEnd: leaseEnd(now, entry)}
	u.output = newOutput(r.Secrets, func() { u.hear((*state).hearOutput) })
	u.texts, u.says.log = r.Secrets.Series(), u.output.stream(false)
	return u
}

// supervise takes a claimed run to its end. Closing it must outlast ctx, which only interrupts the hand.
func (u *run) supervise(ctx context.Context) (Outcome, error) {
	lasting, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	order, err := TrustedOrder(&u.claimed.Row, u.Signers, u.Claim)
	if err == nil {
		u.box, err = sandbox.Open(u.policy(order))
	}
	if err != nil {
		return u.abandon(lasting, err)
	}
	defer func() { _ = u.box.Close() }() // its reaper sees to the rest, even if this fails

	mailbox, err := openMailbox(u.box)
	if err != nil {
		return u.abandon(lasting, err)
	}
	defer mailbox.close()
	command, err := u.command(order, mailbox)
	u.box.KillAt(time.Until(u.state.leaseEnd))
	if err == nil {
		err = u.box.Start(command)
	}
	if errors.Is(err, sandbox.ErrStopped) {
		entry, err := u.close(ctx, u.tooLate(), mailbox)
		return Outcome{Entry: entry}, err
	}
	if err != nil {
		return u.abandon(lasting, err)
	}
	go u.renew(lasting)
	go u.follow(lasting)
	go mailbox.serve(lasting, u.answer)
	finishEcho := u.output.relay(lasting, u.hand, u.Echo)
	defer finishEcho()

	end := u.watch(ctx)
	mailbox.stopServing()
	entry, err := u.close(ctx, end, mailbox)
	if err == nil && entry.Row.Run == nil {
		err = errors.New("the run's end was answered with no run")
	}
	outcome := Outcome{Entry: entry, Tail: u.output.tail(), ReportCut: u.reportCut, Fell: u.says.fell}
	if end.finished && u.lostReport(lasting, entry.Row.Run, err) {
		outcome.Rescued = u.rescue(mailbox)
	}
	return outcome, err
}

// abandon closes a run whose hand could not be started.
func (u *run) abandon(ctx context.Context, cause error) (Outcome, error) {
	stop := client.StopRequest{Hold: u.hand.Hold, Cause: record.Exited, Reason: u.reason("it was not started: " + cause.Error())}
	changed, err := client.Stop.Do(ctx, u.Service, stop)
	return Outcome{Entry: changed.Entry}, errors.Join(cause, err)
}

func (u *run) policy(order directive.Envelope) *sandbox.Policy {
	if u.Claim.Hand == record.Unconfined {
		return nil
	}
	policy := &sandbox.Policy{Hide: u.Hide, Net: u.Claim.Hand == record.Networked}
	if order.Allows(fence.Read) {
		policy.Read = append(policy.Read, u.Read...)
		if u.WorkDir != "" {
			policy.Read = append(policy.Read, u.WorkDir)
		}
	}
	return policy
}

func (u *run) command(order directive.Envelope, mailbox *mailbox) (sandbox.Command, error) {
	row, err := json.Marshal(&u.claimed.Row)
	scope := cmp.Or(order.Scope, new(fence.Scope))
	command := sandbox.Command{
		Args: u.Args, Stdin: append(row, '\n'), Stdout: u.output.stream(true), Stderr: u.output.stream(false),
		Env: append([]string{
			"IRIN_ID=" + order.ID.String(), variable("IRIN_JOB", order.Job), variable("IRIN_SUBJECT", scope.Subject),
			"IRIN_REPORT_FILE=" + mailbox.reportPath(), MailboxVariable + "=" + mailbox.path(),
		}, u.Env...),
	}
	if u.Prompt {
		command.Stdin = []byte(prompt(order, u.claimed))
	}
	if order.Allows(fence.Read) || u.Claim.Hand == record.Unconfined {
		command.Dir = u.WorkDir
	}
	return command, err
}
