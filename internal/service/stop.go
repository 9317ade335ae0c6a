package service

import (
	"context"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() { handleWrite(client.Stop, oneRow, (*Local).stop, replayRow) }

// stop ends a pool hand's run without a delivery, and keeps what it printed.
func (l *Local) stop(ctx context.Context, req client.StopRequest) (client.Changed, error) {
	if err := l.checkTranscript(req.Transcript); err != nil {
		return client.Changed{}, err
	}
	var attempt int64
	changed, err := l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, run, err := findRun(tx, req.Hold)
		attempt = run.Attempt
		switch {
		case err != nil:
			return it, nil, err
		case run.Attempt == 0:
			return it, nil, checkLive(&it, &run)
		case run.Hand == record.Free:
			return it, nil, fault.Errorf(fault.NotActionable, "a free hand ends its run with an ack or a nack")
		}
		output := outputOf(req.Transcript)
		// A statement that does not hold, as after its key was revoked, must not cost the run its output.
		if output.Statement = req.Statement; !wouldTake(tx, &it, run, output) {
			output.Statement = nil
		}
		if err := addOutput(tx, &it, &run, output); err != nil || run.Cause != "" {
			return it, nil, err
		}
		return it, stopRecord(tx, &it, req), nil
	})
	if err == nil {
		l.dropLiveLog(changed.Row.ID, attempt)
	}
	return changed, err
}

func stopRecord(tx *store.Tx, it *outbox.Item, req client.StopRequest) *record.Stop {
	stop := &record.Stop{Ref: it.Ref(), Cause: req.Cause, Reason: req.Reason, Return: req.Return, DailyCap: req.DailyCap}
	switch {
	case req.DailyCap:
		stop.DelayMS = (guard.Day(tx.Now)+1)*(24*time.Hour).Milliseconds() - tx.Now
	case req.Cause == record.Limit:
		// The limits are the pool's, so each further attempt would strain the machine only to end the same way.
		stop.Return = true
	case req.Cause == record.Exited, req.Cause == record.Silence, req.Cause == record.GateRefused:
		stop.DelayMS = backoff(tx, &it.Run)
	}
	return stop
}

// backoff returns how long a directive waits after a pool hand has failed: twice as long after each attempt.
func backoff(tx *store.Tx, run *outbox.Run) int64 {
	if run.Hand == record.Free {
		return 0
	}
	first, longest := settings.Backoff(tx)
	return min(first.Milliseconds()<<min(run.Attempt-1, 30), longest.Milliseconds())
}

func outputOf(t client.Transcript) record.Output {
	return record.Output{Cut: t.Cut, Log: t.Log, Work: t.Work, Check: t.Check, Net: t.Net, Peaks: t.Peaks}
}

func (l *Local) checkTranscript(t client.Transcript) error {
	output := outputOf(t)
	if err := hands.CheckOutput(&output); err != nil {
		return err
	}
	for _, file := range output.Files() {
		// The run may have attached it before it was dropped. If not, the store refuses the record.
		if err := l.checkEvidence(file); err != nil && !fault.Is(err, fault.Dropped) {
			return err
		}
	}
	return nil
}

// wouldTake reports whether the rules would let a run have the output.
func wouldTake(tx *store.Tx, it *outbox.Item, run outbox.Run, output record.Output) bool {
	return hands.CheckOutput(&output) == nil && hands.TakeOutput(tx, it, &run, &output) == nil
}

// isNews reports whether there is any output, and the run still lacks it.
func isNews(run *outbox.Run, output record.Output) bool {
	return output != record.Output{} && (run.OutputSeq == 0 || run.Recovered && !output.Recovered)
}

// addOutput records a run's output, unless there is none or that was done before.
func addOutput(tx *store.Tx, it *outbox.Item, run *outbox.Run, output record.Output) error {
	if !isNews(run, output) {
		return nil
	}
	output.Ref, output.Attempt = it.Ref(), run.Attempt
	err := tx.Add(&output)
	*it = outbox.Load(tx, it.Seq, tx.Now)
	return err
}
