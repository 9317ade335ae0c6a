package supervisor

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// close records how the run ended, with all that its hand left. It retries while the store is busy or
// unreachable: for long if there is work to lose, and else while the lease lasts.
func (u *run) close(ctx context.Context, end ending) (Outcome, error) {
	patience := client.RetryPatience
	if !end.finished && !u.hasChanges() && len(u.artifacts.late) == 0 {
		patience = time.Until(u.snapshot().lease.Deadline)
	}
	window, done := client.RetryWindow(ctx, patience)
	defer done()
	entry, err := u.record(window, end)
	if err == nil && entry.Row.Run == nil {
		err = errors.New("the run's end was answered with no run")
	}
	if client.Temporary(err) {
		u.rescue(end)
	}
	if _, cut := u.report(false); cut > 0 && entry.Row.Run != nil {
		u.Note("the report of %s is cut: %s in its middle were not kept; $IRIN_REPORT_FILE takes up to 256 MiB", entry.Row.ID, text.Count(cut, "byte"))
	}
	outcome := Outcome{Entry: entry, Hint: u.result.hint, Fell: u.says.fell, DailyCap: end.dailyCap, Misconfigured: end.misconfigured}
	if u.Agent == nil || !bytes.Contains(u.output.tail(), []byte(`":`)) { // An agent's events are for programs, and the reason has their gist.
		outcome.Tail = u.output.tail()
	}
	return outcome, err
}

func (u *run) record(window context.Context, end ending) (client.Entry, error) {
	_, _ = client.Retry(window, func(ctx context.Context) (client.Empty, error) { return client.Empty{}, u.says.flush(ctx, u) })
	artifacts, err := u.uploadArtifacts(window)
	if client.Temporary(err) {
		return client.Entry{}, err
	} else if err != nil {
		u.tell("the patch was not kept: %v", err)
		end = end.or(u.reason("its changes could not be taken: " + err.Error()))
	}
	u.output.masked.End(end.cause != "")
	transcript, err := u.transcript(window)
	if err != nil {
		return client.Entry{}, err
	}
	account, err := client.Retry(window, func(ctx context.Context) (record.Account, error) {
		report, _ := u.report(!end.finished)
		return u.hand.Account(ctx, report)
	})
	if client.Temporary(err) {
		return client.Entry{}, err
	} else if err != nil {
		end = end.or(u.reason("its report could not be taken: " + err.Error()))
	}
	account.Artifacts = artifacts

	var refusal error
	if end.cause == "" {
		delivered, err := u.deliver(window, account, transcript)
		if err == nil {
			return delivered.Entry, nil
		}
		if _, ok := errors.AsType[unsigned](err); ok { // The stop keeps the work.
			end = end.or(u.reason("its account could not be signed: " + err.Error()))
		} else {
			end = end.or(u.reason("its account was refused: " + err.Error()))
			// The gate or the operator may have closed the run, and then the stop only reads how.
			if !closedByOthers(err) {
				refusal = err
			}
		}
	}
	if !account.Equal(new(record.Account)) {
		transcript.Work = &account
	}
	stopped, err := u.stop(window, end, transcript)
	// An ack whose answer was lost may have been made all the same.
	if err == nil && stopped.Row.Status == client.Acked {
		refusal = nil
	}
	return stopped, errors.Join(refusal, err)
}

// unsigned is the failure of the worker key's agent, and not of the log key's.
type unsigned struct{ error }

func closedByOthers(err error) bool {
	return fault.Is(err, fault.GateRefused) || fault.Is(err, fault.InvalidHandle) || fault.Is(err, fault.NotActionable)
}

// transcript puts in evidence what the supervisor saw of the run.
func (u *run) transcript(window context.Context) (t client.Transcript, err error) {
	t.Peaks = client.Resources(u.result.peaks)
	if head, cut := u.output.all.Start(); len(head) > 0 {
		log, err := client.Retry(window, func(ctx context.Context) (record.File, error) {
			return client.PutEvidence.Do(ctx, u.Service, client.Upload{Hold: u.hand.Hold, Content: u.output.log()})
		})
		if err != nil {
			return t, err
		}
		t.Log, t.Cut = &log, cut
	}
	t.Net, err = client.Retry(window, func(ctx context.Context) (*client.Traffic, error) { return u.hand.Traffic(ctx, u.result.traffic) })
	if check := u.result.check; check != nil && err == nil {
		t.Check, err = client.Retry(window, func(ctx context.Context) (*record.Verdict, error) { return u.recordable(ctx, check) })
	}
	return t, err
}

func (u *run) deliver(window context.Context, account record.Account, transcript client.Transcript) (client.Changed, error) {
	req := client.AckRequest{Hold: u.hand.Hold, Account: account, Transcript: transcript}
	var told sync.Once
	_, err := client.Retry(window, func(context.Context) (client.Empty, error) {
		err := u.sign(req.Sign)
		if client.Temporary(err) {
			told.Do(func() {
				u.Note("the account of %s is not signed yet, and that is being tried again: %v", u.claimed.Row.ID, err)
			})
		}
		return client.Empty{}, err
	})
	if sshagent.Failed(err) {
		err = unsigned{err}
	}
	if err != nil {
		return client.Changed{}, err
	}
	return client.Retry(window, func(ctx context.Context) (client.Changed, error) { return client.Ack.Do(ctx, u.Service, req) })
}

func (u *run) stop(window context.Context, end ending, transcript client.Transcript) (client.Entry, error) {
	req := client.StopRequest{Hold: u.hand.Hold, Cause: end.cause, Reason: end.reason, Return: end.returned, DailyCap: end.dailyCap, Transcript: transcript}
	if err := u.sign(req.Sign); sshagent.Failed(err) {
		u.Note("the end of the run of %s is recorded without the worker's signature: %v", u.claimed.Row.ID, err)
		req.Statement = nil
	} else if err != nil {
		return client.Entry{}, err
	}
	stopped, err := client.Retry(window, func(ctx context.Context) (client.Changed, error) { return client.Stop.Do(ctx, u.Service, req) })
	if attempt := u.claimed.Row.Attempts; err == nil && stopped.Row.Attempts != attempt {
		// Another worker's run has followed this one.
		var own client.RunRow
		own, err = client.ShowRun.Do(context.WithoutCancel(window), u.Service, client.RunRequest{Target: u.hand.Target, Handle: u.hand.Handle, Attempt: attempt})
		stopped.Row.Run = &own.Run
	}
	return stopped.Entry, err
}

// sign has the worker key, if there is one, sign a closing request. Only the artifacts come from the
// store's latest answer. The envelope is the one that was checked, and the grant the one that was made here.
func (u *run) sign(request func(*client.Row, crypto.Signer) error) error {
	if u.WorkerKey == nil {
		return nil
	}
	row, run := u.claimed.Row, *u.snapshot().lease.Entry.Row.Run
	row.Run, run.Grant = &run, u.grant
	return request(&row, u.WorkerKey)
}
