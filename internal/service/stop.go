package service

import (
	"context"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Stop, oneRow, (*Local).stop, replayChange)
}

// A failed pool hand's directive waits a second, then twice as long each time, up to this.
const longestBackoff = 5 * time.Minute

func backoff(run *outbox.Run) int64 {
	if run.Hand == record.Free {
		return 0
	}
	return min(time.Second<<min(run.Attempt-1, 20), longestBackoff).Milliseconds()
}

// stop ends a pool hand's run without a delivery, and keeps what it printed.
func (l *Local) stop(ctx context.Context, req client.StopRequest) (client.Changed, error) {
	if err := l.checkTranscript(req.Transcript); err != nil {
		return client.Changed{}, err
	}
	var ended outbox.Run
	changed, err := l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, run, err := findRun(tx, req.Hold)
		ended = run
		switch {
		case err != nil:
			return it, nil, err
		case run.Attempt == 0:
			return it, nil, checkLive(&it, &run)
		case run.Hand == record.Free:
			return it, nil, fault.Errorf(fault.NotActionable, "a free hand ends its run with an ack or a nack")
		}
		if err := addTranscript(tx, &it, &run, req.Transcript); err != nil || run.Cause != "" {
			return it, nil, err
		}
		stop := &record.Stop{Ref: it.Ref(), Cause: req.Cause, Reason: req.Reason, Return: req.Return}
		if req.Cause == record.Exited || req.Cause == record.Silence {
			stop.DelayMS = backoff(&run)
		}
		return it, stop, nil
	})
	if err == nil {
		l.dropLiveLog(changed.Row.ID, ended.Attempt)
	}
	return changed, err
}

func (l *Local) checkTranscript(t client.Transcript) error {
	return l.checkEvidence((&record.Output{Log: t.Log, Work: t.Work}).Files()...)
}

// addTranscript records a run's output, unless there is none or that was done before.
func addTranscript(tx *store.Tx, it *outbox.Item, run *outbox.Run, t client.Transcript) error {
	if t == (client.Transcript{}) || run.OutputSeq != 0 {
		return nil
	}
	err := tx.Add(&record.Output{Ref: it.Ref(), Attempt: run.Attempt, Cut: t.Cut, Log: t.Log, Work: t.Work})
	*it = outbox.Load(tx, it.Seq, tx.Now)
	return err
}
