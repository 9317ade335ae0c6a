package supervisor

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A run is one attempt under supervision.
type run struct {
	*Runner
	lease   *client.Lease
	hand    client.Hand // speaks for the process, which never learns the handle
	claimed client.Entry
	box     *sandbox.Sandbox
	output  *output
	says    says
	texts   *secret.Series // masks the texts of its calls, which the mailbox serves one at a time
	// reportCut is how many bytes the report lacks, once the run is closed.
	reportCut int64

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
	u.output = newOutput(r.Secrets, func() { u.hear((*state).hearOutput) })
	u.texts, u.says.log = r.Secrets.Series(), u.output.stream(false)
	return u
}

// supervise takes a claimed run to its end. Closing it must outlast ctx, which only interrupts the hand.
func (u *run) supervise(ctx context.Context) (Outcome, error) {
	background, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	order, err := TrustedOrder(&u.claimed.Row, u.Signers, u.Claim)
	if err == nil {
		u.box, err = sandbox.Open(u.policy(order))
	}
	if err != nil {
		return u.abandon(background, err)
	}
	defer func() { _ = u.box.Close() }() // the reaper cleans up even if this fails

	mailbox, err := openMailbox(u.box)
	if err != nil {
		return u.abandon(background, err)
	}
	defer mailbox.close()
	command, err := u.command(order, mailbox)
	u.box.KillAt(time.Until(u.state.lease.Deadline))
	if err == nil {
		err = u.box.Start(command)
	}
	if errors.Is(err, sandbox.ErrStopped) {
		entry, err := u.close(ctx, u.tooLate(), mailbox)
		return Outcome{Entry: entry}, err
	}
	if err != nil {
		return u.abandon(background, err)
	}
	u.lease.Keep(background)
	go mailbox.serve(background, u.answer)
	finishEcho := u.output.relay(background, u.hand, u.Echo)
	defer finishEcho()

	end := u.watch(ctx)
	mailbox.stopServing()
	entry, err := u.close(ctx, end, mailbox)
	if err == nil && entry.Row.Run == nil {
		err = errors.New("the run's end was answered with no run")
	}
	outcome := Outcome{Entry: entry, Tail: u.output.tail(), ReportCut: u.reportCut, Fell: u.says.fell}
	if end.finished && u.lostReport(background, entry.Row.Run, err) {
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

// prompt is for an agent that takes its task on stdin.
func prompt(order directive.Envelope, entry client.Entry) string {
	return "Do this one job, print your report, and exit.\n\n" + Describe(order, entry)
}

// Describe puts a newly claimed order in plain words.
func Describe(order directive.Envelope, entry client.Entry) string {
	var f text.Fields
	f.Add("Job:", "%s", order.Job)
	if order.Scope != nil {
		f.Add("Subject:", "%s", order.Scope.Subject)
		f.Add("You may only:", "%s", text.Join(order.Scope.AllowedActions))
	}
	f.Add("Why:", "%s", order.Rationale)
	f.Add("Stop when:", "%s", order.StopCondition)
	f.Add("Hand in:", "%s", order.ReturnExpectation)
	limits := entry.Limits
	if run := entry.Row.Run; run.Hand == record.Free {
		limits.SilenceMS = run.LeaseUntilMS - entry.NowMS
	}
	f.Add("Time:", "%s at most, and no silence of over %s",
		text.Duration(limits.CeilingMS-limits.UsedMS), text.Duration(limits.SilenceMS))
	if accepted := entry.Row.Run.Accepted; accepted > 0 {
		f.Add("Budget:", "%d %s", accepted, order.Terms.BudgetUnit)
	}
	if entry.Row.LastError != nil {
		f.Add("Last attempt:", "%s", *entry.Row.LastError)
	}
	return f.String()
}

// variable returns an environment entry. One cannot hold a NUL; the row on stdin has the exact text.
func variable(name, value string) string {
	return name + "=" + strings.ReplaceAll(value, "\x00", "\ufffd")
}
