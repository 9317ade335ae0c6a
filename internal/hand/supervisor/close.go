package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// close records how the run ended, with all that its hand left. It retries while the store is busy or
// unreachable: for long if the hand has finished its work, and else while the lease lasts.
func (u *run) close(ctx context.Context, end ending, mailbox *mailbox) (client.Entry, error) {
	patience := client.RetryPatience
	if end.cause != "" {
		patience = time.Until(u.snapshot().lease.Deadline)
	}
	window, done := client.RetryWindow(ctx, patience)
	defer done()
	_, _ = client.Retry(window, func(ctx context.Context) (client.Empty, error) { return client.Empty{}, u.says.flush(ctx, u) })
	u.output.masked.End(end.cause != "")

	var transcript client.Transcript
	if head, cut := u.output.all.Start(); len(head) > 0 {
		log, err := client.Retry(window, func(ctx context.Context) (record.File, error) {
			return client.PutEvidence.Do(ctx, u.Service, client.Upload{Hold: u.hand.Hold, Content: u.output.log()})
		})
		if err != nil {
			return client.Entry{}, err
		}
		transcript.Log, transcript.Cut = &log, cut
	}
	account, err := client.Retry(window, func(ctx context.Context) (record.Account, error) { return u.account(ctx, mailbox, end.cause != "") })
	if err != nil && end.cause == "" {
		end = ending{cause: record.Exited, reason: u.reason("its report could not be taken: " + err.Error())}
	}
	var refusal error
	if end.cause == "" {
		delivered, err := u.deliver(window, account, transcript)
		if err == nil {
			return delivered.Entry, nil
		}
		end = ending{cause: record.Exited, reason: u.reason("its account was refused: " + err.Error())}
		// The gate or the operator may have closed the run, and then the stop only reads how.
		if !closedByOthers(err) {
			refusal = err
		}
	}
	if account.Report != "" || account.ReportFile != nil {
		transcript.Work = &account
	}
	stop := client.StopRequest{Hold: u.hand.Hold, Cause: end.cause, Reason: end.reason, Return: end.neverSpoke, Transcript: transcript}
	stopped, err := client.Retry(window, func(ctx context.Context) (client.Changed, error) { return client.Stop.Do(ctx, u.Service, stop) })
	if err == nil {
		err = u.ownRun(context.WithoutCancel(ctx), &stopped.Entry)
	}
	// An ack whose answer was lost may have been made all the same.
	if err == nil && stopped.Row.Status == client.Acked {
		refusal = nil
	}
	return stopped.Entry, errors.Join(refusal, err)
}

func closedByOthers(err error) bool {
	return fault.Is(err, fault.GateRefused) || fault.Is(err, fault.InvalidHandle) || fault.Is(err, fault.NotActionable)
}

// ownRun puts this run in the row, if another worker's has followed it.
func (u *run) ownRun(ctx context.Context, entry *client.Entry) error {
	attempt := u.claimed.Row.Attempts
	if entry.Row.Attempts == attempt {
		return nil
	}
	own, err := client.ShowRun.Do(ctx, u.Service, client.RunRequest{Target: u.hand.Target, Handle: u.hand.Handle, Attempt: attempt})
	entry.Row.Run = &own.Run
	return err
}

func (u *run) account(ctx context.Context, mailbox *mailbox, cutShort bool) (record.Account, error) {
	report, err := u.report(mailbox, cutShort)
	if err != nil {
		return record.Account{}, err
	}
	defer report.Close()
	return u.hand.Account(ctx, report)
}

// report opens the hand's report file if it wrote one, and else its stdout.
func (u *run) report(mailbox *mailbox, cutShort bool) (io.ReadCloser, error) {
	file, err := mailbox.report()
	if err != nil {
		return nil, err
	}
	if file == nil {
		stdout, cut := u.output.report()
		u.reportCut = cut
		return io.NopCloser(stdout), nil
	}
	return struct {
		io.Reader
		io.Closer
	}{u.Secrets.Masking(file, cutShort), file}, nil
}

func (u *run) deliver(window context.Context, account record.Account, transcript client.Transcript) (client.Changed, error) {
	req := client.AckRequest{Hold: u.hand.Hold, Account: account, Transcript: transcript}
	if u.WorkerKey != nil {
		// The latest answer has the artifacts. The envelope is the one that was checked.
		row := u.claimed.Row
		row.Run = u.snapshot().lease.Entry.Row.Run
		if err := req.Sign(&row, u.WorkerKey); err != nil {
			return client.Changed{}, err
		}
	}
	return client.Retry(window, func(ctx context.Context) (client.Changed, error) { return client.Ack.Do(ctx, u.Service, req) })
}

// lostReport reports whether the store lacks a finished report because it could not be reached. Either
// it still cannot, or meanwhile it recorded the live log as the run's output, which happens only once.
func (u *run) lostReport(ctx context.Context, run *client.Run, closing error) bool {
	if closing != nil {
		return client.Temporary(closing)
	}
	if run.EndCause == nil || *run.EndCause != record.Silence {
		return false
	}
	own, err := client.ShowRun.Do(ctx, u.Service, client.RunRequest{Target: u.hand.Target, Handle: u.hand.Handle, Attempt: run.Attempt})
	return err != nil || own.Account == nil
}

// rescue saves the report, unless it is empty, in a file that outlasts the scratch folder, and says where.
func (u *run) rescue(mailbox *mailbox) string {
	path, err := u.saveReport(mailbox)
	switch {
	case err != nil:
		return fmt.Sprintf("the report of %s did not reach the store, and could not be saved: %v", u.claimed.Row.ID, err)
	case path == "":
		return ""
	}
	return fmt.Sprintf("the report of %s did not reach the store, and is saved in %s", u.claimed.Row.ID, path)
}

func (u *run) saveReport(mailbox *mailbox) (path string, err error) {
	report, err := u.report(mailbox, false)
	if err != nil {
		return "", err
	}
	defer report.Close()
	file, err := os.CreateTemp("", "irin-report-")
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(report, record.MaxEvidence))
	if err = errors.Join(err, file.Close()); err != nil || size == 0 {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
