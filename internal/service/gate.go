package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

const (
	gateTimeout   = time.Minute
	gateMargin    = 10 * time.Second
	maxGateOutput = 1 << 20
	// So many gates run at once on a store's machine. One tenant cannot take them all.
	maxGates, maxTenantGates = 16, 8
)

// acquireGate waits until no other gate is judging the run, here or on another server, and there is
// room for one more. It waits for as long as one gate can take.
func (l *Local) acquireGate(ctx context.Context, d *delivery) (release func(), err error) {
	row := &d.entry.Row
	run := runLock(row.ID, row.Attempts)
	deadline := time.Now().Add(gateTimeout + gateMargin/2)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		release, err = l.store.TryAcquire(run, store.Semaphore{Name: "gate." + row.Tenant, Size: maxTenantGates},
			store.Semaphore{Name: "gate", Size: maxGates})
		if !errors.Is(err, store.ErrTaken) {
			return release, err
		}
		if pause == time.Millisecond {
			if err := l.renewForGate(d.Hold); err != nil {
				return nil, err
			}
		}
		if time.Now().After(deadline) {
			return nil, fault.Errorf(fault.Unavailable, "the gate was busy with other accounts for a minute").WithHint("Deliver again.")
		}
		if !clock.Pause(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
}

func runLock(id directive.ID, attempt int64) string { return fmt.Sprintf("run.%s.%d", id, attempt) }

// checkNoGate refuses to take back a claim whose account is being judged, as the verdict would have
// no run. A gate that enters later looks at the run again before it starts.
func (l *Local) checkNoGate(it *outbox.Item) error {
	release, err := l.store.TryAcquire(runLock(it.ID, it.Run.Attempt))
	if errors.Is(err, store.ErrTaken) {
		return fault.Errorf(fault.NotActionable, "the gate is judging the run of directive %s, so its claim cannot be taken back", it.ID)
	}
	if err == nil {
		release()
	}
	return err
}

// renewForGate renews a lease that is shorter than a gate can take, so that the worker does not lose
// its run to that. A run that has ended is left for the ack to find.
func (l *Local) renewForGate(hold client.Hold) error {
	return l.store.updateWithoutKey(func(tx *store.Tx) error {
		it, err := findLive(tx, hold)
		renewal := heartbeat(tx, &it, (gateTimeout + gateMargin).Milliseconds())
		if err != nil || renewal.LeaseUntilMS < it.Run.Lease.Until+heartbeatGap.Milliseconds() {
			return nil //nolint:nilerr // See above.
		}
		return tx.Add(renewal)
	})
}

// runGate gives an account to the operator's command: the row on stdin, the report in
// $IRIN_REPORT_FILE, and copies of the artifacts in $IRIN_ARTIFACTS. That is not its working folder,
// from which many programs load code. Anything but exit 0 within the limits is a refusal. An error
// means that the command was never asked.
func (l *Local) runGate(command string, row *client.Row) (_ *record.Verdict, err error) {
	cell, err := sandbox.Open(nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cell.Close()) }()
	report, artifacts := filepath.Join(cell.Scratch(), "report"), filepath.Join(cell.Scratch(), "artifacts")
	if err := l.copyAccount(row.Account, report, artifacts); err != nil {
		return nil, err
	}
	stdin, err := json.Marshal(row)
	if err != nil {
		return nil, err
	}
	result := cell.Run(sandbox.Command{
		Args: []string{"/bin/sh", "-c", command}, Stdin: append(stdin, '\n'),
		Env: append(sandbox.PlainEnv(), "IRIN_ID="+row.ID.String(), "IRIN_REPORT_FILE="+report, "IRIN_ARTIFACTS="+artifacts),
	}, sandbox.Limits{Time: gateTimeout, Output: maxGateOutput, Merge: true}, nil)

	verdict := &record.Verdict{Command: command, Ending: strings.ToValidUTF8(result.Ending, "?"), Passed: result.OK}
	verdict.Output, verdict.OutputFile, err = record.InlineOrFile(bytes.NewReader(result.Stdout), l.evidence().Put)
	return verdict, err
}

// copyAccount copies an account's files, so that nothing the gate does can change the evidence.
func (l *Local) copyAccount(account *record.Account, report, artifacts string) error {
	if err := os.Mkdir(artifacts, 0o700); err != nil {
		return err
	}
	for _, artifact := range account.Artifacts {
		if err := l.copyEvidence(artifact.File, filepath.Join(artifacts, artifact.Name)); err != nil {
			return err
		}
	}
	if account.ReportFile != nil {
		return l.copyEvidence(*account.ReportFile, report)
	}
	return os.WriteFile(report, []byte(account.Report), 0o600)
}

func (l *Local) copyEvidence(file record.File, path string) error {
	from, err := l.openEvidence(file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
