package service

import (
	"context"
	"os"
	"path/filepath"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/engine/successor"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/settings"
)

// Succeed closes the log and starts the next. It is no operation, since it moves the store's own files.
func (l *Local) Succeed(ctx context.Context) (successor.Result, error) {
	l.recordOrphanedOutput()
	return successor.Run(ctx, l.store.Store, func(tx *store.Tx) error {
		if len(evidence.ToDelete(tx)) > 0 {
			return fault.Errorf(fault.IO, "a file that was dropped or rejected is not yet deleted, and would be kept in the archive").
				WithHint("Drop or reject it again, which says why.")
		}
		live := filepath.Join(l.store.Dir, store.LiveDir)
		if files, _ := os.ReadDir(live); len(files) > 0 {
			return fault.Errorf(fault.NotActionable, "the log has unfinished work: %s in %s with output that no record has",
				text.Count(len(files), "file"), live).
				WithHint("Try again in %v. If they are still there, read them and move them away.", orphanAfter)
		}
		return nil
	})
}

// againIfSucceeded is for a write that stores a file before it takes the lock, with no open run to keep the log
// from being closed in between. The file may then have gone to the archive.
func againIfSucceeded[Request, Answer any](do perform[Request, Answer]) perform[Request, Answer] {
	return func(l *Local, ctx context.Context, req Request) (Answer, error) {
		for {
			before := l.store.Identity().LogID
			answer, err := do(l, ctx, req)
			if err == nil {
				return answer, nil
			}
			if now, _ := l.store.Current(); now.LogID == before {
				return answer, err
			}
		}
	}
}

var errMadeEarlier = fault.Errorf(fault.Conflict, "the request was carried out in an earlier log, which has been closed since").
	WithHint("It is not carried out again. Its records are in that log, in the store's archive.")

func describePredecessor(tx *store.Tx) *client.Predecessor {
	p := lineage.Load(tx)
	if p.Number == 0 {
		return nil
	}
	return &client.Predecessor{LogID: p.ID, Origin: p.Origin, Records: p.Records}
}

// orInPredecessor says where else to look for what this log does not have.
func orInPredecessor(tx *store.Tx, notFound *fault.Error) error {
	if p := lineage.Load(tx); p.Number > 0 {
		return notFound.WithHint("`irin outbox list` shows the IDs. Earlier ones are in the closed logs, of which the last is STORE/%s/%s: read it with --dir.",
			store.ArchiveDir, p.Name())
	}
	return notFound
}

// resume returns the request with its place in this log. A seq of another log would pass over records, or
// wait for them, without a word.
func resume(tx *store.Tx, req client.EventsRequest) (client.EventsRequest, error) {
	switch p := lineage.Load(tx); {
	case req.LogID == settings.LogID(tx) && (p.Number == 0 || req.From <= tx.Next()):
		return req, nil
	case req.LogID == p.ID && req.From >= p.Records-1 && req.ID == "":
		req.From = 0
		return req, nil
	case p.Number == 0:
		return req, fault.Errorf(fault.Conflict, "this is not the log %s", req.LogID)
	default:
		return req, fault.Errorf(fault.Conflict, "seq %d is of a log that has been closed, and this one starts again at 0", req.From).
			WithHint("Read the rest of that log with --dir; the last one is STORE/%s/%s. Then go on here without --after.", store.ArchiveDir, p.Name())
	}
}
