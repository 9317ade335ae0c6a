package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.WriteLog, oneRow, (*Local).writeLog)
	handle(client.ReadLog, megabytes, (*Local).readLog)
}

const (
	// orphanAfter is how long a supervisor has, once its run has ended, to record the output itself.
	orphanAfter = 10 * time.Second
	logPage     = 1 << 20
)

func (l *Local) dropLiveLog(id directive.ID, attempt int64) {
	_ = os.Remove(l.store.LiveLog(id, attempt))
}

// checkNoLog refuses to take back a claim whose hand has printed something.
func (l *Local) checkNoLog(it *outbox.Item) error {
	if _, err := os.Stat(l.store.LiveLog(it.ID, it.Run.Attempt)); err == nil {
		return fault.Errorf(fault.NotActionable, "the hand of directive %s has printed, so its claim cannot be taken back", it.ID)
	}
	return nil
}

// writeLog adds to a running pool hand's output.
func (l *Local) writeLog(_ context.Context, req client.LogRequest) (client.Empty, error) {
	if req.Offset < 0 || req.Offset > record.MaxOutput-int64(len(req.Data)) {
		return client.Empty{}, fault.Errorf(fault.TooLarge, "a run's output is kept up to 16 MiB")
	}
	// The file is made under the lock, so that it cannot come back after the run's end has dropped it.
	var path string
	err := l.store.View(func(tx *store.Tx) error {
		it, err := findLive(tx, req.Hold)
		if err != nil {
			return err
		}
		if it.Run.Hand == record.Free {
			return fault.Errorf(fault.NotActionable, "irin does not see what a free hand prints")
		}
		path = l.store.LiveLog(it.ID, it.Run.Attempt)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return writeAt(path, os.O_CREATE, nil, 0)
	})
	if err != nil {
		return client.Empty{}, err
	}
	if err = writeAt(path, 0, req.Data, req.Offset); errors.Is(err, fs.ErrNotExist) {
		err = fault.Errorf(fault.NotActionable, "the run has ended")
	}
	return client.Empty{}, err
}

func writeAt(path string, flag int, data []byte, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// readLog returns a run, and more of its output unless that has become evidence.
func (l *Local) readLog(ctx context.Context, req client.ReadLogRequest) (out client.Log, err error) {
	out.Run, err = l.showRun(ctx, req.RunRequest)
	if err != nil || out.Run.Output != nil || l.store.ChainOnly() {
		return out, err
	}
	file, err := os.Open(l.store.LiveLog(out.Run.ID, out.Run.Attempt))
	if errors.Is(err, fs.ErrNotExist) {
		// It may have become evidence just now.
		out.Run, err = l.showRun(ctx, client.RunRequest{Target: req.Target, Handle: req.Handle, Attempt: out.Run.Attempt})
		return out, err
	}
	if err != nil {
		return out, err
	}
	defer file.Close()
	out.Data, err = io.ReadAll(io.NewSectionReader(file, max(0, req.Offset), logPage))
	return out, err
}

type orphan struct {
	ID           directive.ID
	Seq, Attempt int64
	Recorded     bool
}

// recordOrphanedOutput makes evidence of the output that killed supervisors left. A failure leaves a file
// where it can still be read, for the next try.
func (l *Local) recordOrphanedOutput() {
	files, _ := os.ReadDir(filepath.Join(l.store.Dir, store.LiveDir))
	if len(files) == 0 {
		return
	}
	var orphans []orphan
	_ = l.store.View(func(tx *store.Tx) error {
		orphans = nil
		for _, file := range files {
			if it, run := tx.LiveRun(file.Name()); run.Cause != "" && run.ClosedAt+orphanAfter.Milliseconds() <= tx.Now {
				orphans = append(orphans, orphan{it.ID, it.Seq, run.Attempt, run.OutputSeq != 0})
			}
		}
		return nil
	})
	for _, orphan := range orphans {
		if orphan.Recorded || l.recordOrphan(orphan) == nil {
			l.dropLiveLog(orphan.ID, orphan.Attempt)
		}
	}
}

func (l *Local) recordOrphan(orphan orphan) error {
	output, err := os.ReadFile(l.store.LiveLog(orphan.ID, orphan.Attempt))
	if err != nil {
		return err
	}
	log, err := l.evidence().Put(bytes.NewReader(output))
	if err != nil {
		return err
	}
	return l.store.updateWithoutKey(func(tx *store.Tx) error {
		it := outbox.Load(tx, orphan.Seq, tx.Now)
		run, _ := it.Attempt(tx, orphan.Attempt)
		return addOutput(tx, &it, &run, record.Output{Log: &log, Recovered: true})
	})
}
