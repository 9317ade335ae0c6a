package service

import (
	"crypto/subtle"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

// find returns the directive that a target names. Another tenant's is as good as absent.
func find(tx *store.Tx, target client.Target) (outbox.Item, error) {
	if target.ID == "" {
		return outbox.Item{}, fault.Errorf(fault.Usage, "the directive's ID is empty")
	}
	if target.Tenant != "" {
		if err := settings.Admit(tx, target.Tenant); err != nil {
			return outbox.Item{}, err
		}
	}
	found := outbox.Matching(tx, target.Tenant, strings.ToLower(target.ID), tx.Tip().Records, tx.Now)
	if len(found) == 0 {
		return outbox.Item{}, orInPredecessor(tx, fault.Errorf(fault.NotFound, "there is no directive %+.80q", target.ID))
	}
	it := found[0]
	if len(found) > 1 {
		return it, fault.Errorf(fault.AmbiguousID, "%q begins both %s and %s", target.ID, it.ID, found[1].ID)
	}
	tx.WakeAt(it.ExpiresAt)
	return it, settings.Admit(tx, it.Tenant)
}

// findRun returns a directive, and the run that a handle was given for: the zero Run if none was.
func findRun(tx *store.Tx, hold client.Hold) (outbox.Item, outbox.Run, error) {
	if hold.Handle == "" {
		return outbox.Item{}, outbox.Run{}, fault.Errorf(fault.Usage, "the handle is empty")
	}
	it, err := find(tx, hold.Target)
	if err != nil {
		return it, outbox.Run{}, err
	}
	return it, runOf(tx, &it, hold.Handle), nil
}

func runOf(tx *store.Tx, it *outbox.Item, handle string) outbox.Run {
	hash := chain.Sum([]byte(handle))
	for n := it.Run.Attempt; n > 0; n-- {
		if run, _ := it.Attempt(tx, n); subtle.ConstantTimeCompare(run.Handle[:], hash[:]) == 1 {
			return run
		}
	}
	return outbox.Run{}
}

// findOwn is find for a caller who may show a handle, which must then be of one of the directive's
// runs. It also returns the last run that the caller may read.
func findOwn(tx *store.Tx, hold client.Hold) (outbox.Item, outbox.Run, error) {
	if hold.Handle == "" {
		it, err := find(tx, hold.Target)
		return it, it.Run, err
	}
	it, run, err := findRun(tx, hold)
	if err == nil && run.Attempt == 0 {
		err = checkLive(&it, &run)
	}
	return it, run, err
}

// checkLive refuses unless run is the item's open one.
func checkLive(it *outbox.Item, run *outbox.Run) error {
	ended := ""
	if run.Cause != "" {
		ended = ": its run ended (" + string(run.Cause) + ")"
	}
	switch {
	case !it.Status.Active():
		return fault.Errorf(fault.NotActionable, "directive %s is %s", it.ID, it.Status)
	case run.Attempt == 0 || run.Cause != "":
		return fault.Errorf(fault.InvalidHandle, "the handle is not the live one of directive %s%s", it.ID, ended)
	}
	return nil
}

// findLive returns the directive whose open run a hold names.
func findLive(tx *store.Tx, hold client.Hold) (outbox.Item, error) {
	it, run, err := findRun(tx, hold)
	if err != nil {
		return it, err
	}
	return it, checkLive(&it, &run)
}

// A handle shows its own run and those before it. Of later runs it learns only how many there are,
// and the directive's status.

// visibleEntry is entryAt for the answer to a request that may have shown a handle.
func (l *Local) visibleEntry(tx *store.Tx, seq int64) (client.Entry, error) {
	entry, err := entryAt(tx, seq)
	// A claim that was released has no run, and only a repeat is answered for its handle.
	if err != nil || l.store.hold == nil || entry.Row.Attempts < 2 && (l.once == nil || l.once.first) {
		return entry, err
	}
	it := outbox.Load(tx, seq, tx.Now)
	own := runOf(tx, &it, l.store.hold.Handle)
	if own.Attempt == it.Run.Attempt {
		return entry, nil
	}
	row := &entry.Row
	row.LastError, row.AckedAtMS, row.Attention = orNull(own.Reason), nil, nil
	row.WorkerProvenance.Status = (&outbox.Item{Run: own}).Provenance()
	entry.LastSeq = max(own.ClaimSeq, own.EndSeq, own.OutputSeq)
	entry.Limits.UsedMS, entry.Limits.Spent, entry.Limits.NotBeforeMS = own.Used(tx.Now), 0, 0
	for n := range own.Attempt {
		run, _ := it.Attempt(tx, n+1)
		entry.Limits.Spent += run.Spent
	}
	if row.Run, row.Account = nil, nil; own.Attempt > 0 {
		row.Run = new(client.Run)
		*row.Run, row.Account, err = describeRun(tx, &own)
	}
	row.Dropped = dropsOf(tx, row.Run, row.Account)
	return entry, err
}

// visibleTo returns the test of which of a directive's records the holder of a run may read.
func visibleTo(tx *store.Tx, it *outbox.Item, own *outbox.Run) func(seq int64, body record.Body) bool {
	next, followed := it.Attempt(tx, own.Attempt+1)
	return func(seq int64, body record.Body) bool {
		// A run's output may be recorded after the next run has begun.
		if output, ok := body.(*record.Output); ok {
			return output.Attempt <= own.Attempt
		}
		return !followed || seq < next.ClaimSeq
	}
}
