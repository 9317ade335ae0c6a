package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/hand/retry"
	"github.com/irin/irin/internal/rules/record"
)

// lostReport reports whether the store lacks a finished report for having been out of reach: either
// it still is, or it took the run's live log for an orphan's meanwhile, and has no room for more.
func (u *run) lostReport(ctx context.Context, run *client.Run, closing error) bool {
	if closing != nil {
		return retry.Passing(closing)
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
