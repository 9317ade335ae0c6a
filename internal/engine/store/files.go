package store

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// Files are written outside the lock, and deleted only under it. This file keeps the two in step with the chain.

// admitFiles runs before a record is added. A file that was checked outside the lock may since have been
// dropped or collected, and one that was dropped may have been handed in again.
func (tx *Tx) admitFiles(body record.Body) error {
	if remember, ok := body.(*record.Remember); ok && !blob.Memory.In(tx.store.Dir).Has(remember.SHA256) {
		return record.File{SHA256: remember.SHA256}.Bad("is missing")
	}
	named, ok := body.(record.Evidenced)
	if _, restores := body.(*record.Restore); !ok || restores {
		return nil
	}
	for _, file := range named.Files() {
		if err := tx.admitFile(body, file); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) admitFile(body record.Body, file record.File) error {
	known, ok := evidence.Find(tx, file.SHA256)
	if ok && known.Dropped() == nil {
		return nil
	}
	present, blobs := blob.Evidence.In(tx.store.Dir).Has(file.SHA256), tx.store.Blobs(blob.Evidence)
	switch {
	case !ok && present:
		return nil
	case !ok:
		return blobs.Check(file)
	case present && !(evidence.Doomed{Hash: file.SHA256}).Pending(tx):
		if err := blobs.Check(file); err != nil {
			return err
		}
		return tx.Add(&record.Restore{File: file})
	case known.File == file && evidence.NamedBefore(tx, body, file.SHA256):
		return nil // A run's account must name what it has attached.
	}
	return evidence.CheckKept(tx, file.SHA256)
}

// sweep deletes from this folder the files that the chain has given up. Every round does so, which finishes
// the work of a writer that was killed after its commit. A failure leaves that to the next round.
func (r *round) sweep(tx *Tx) {
	if r.readOnly != nil {
		return
	}
	_ = index.Catch(func() error {
		doomed := evidence.ToDelete(tx)
		if len(doomed) == 0 {
			return nil
		}
		if err := r.deleteCopies(tx, doomed); err != nil {
			return err
		}
		for _, d := range doomed {
			d.Deleted(tx)
		}
		// Whoever replayed the drop again would delete the file again, though it may be back for a new record.
		tx.KeepDerived()
		return nil
	})
}

// CheckDeleted fails if files that the chain has given up are still in the store's folder, and says why.
// It also deletes those of again that are dropped, since a write that was refused may have brought them back.
func (s *Store) CheckDeleted(again ...chain.Hash) error {
	return s.View(func(tx *Tx) error {
		doomed := evidence.ToDelete(tx)
		for _, hash := range again {
			if evidence.DropOf(tx, hash) != nil {
				doomed = append(doomed, evidence.Doomed{Hash: hash})
			}
		}
		if len(doomed) > 0 {
			return s.deleteCopies(tx, doomed)
		}
		return nil
	})
}

func (s *Store) deleteCopies(tx *Tx, doomed []evidence.Doomed) error {
	var files, texts []chain.Hash
	for _, d := range doomed {
		if d.Memory {
			texts = append(texts, d.Hash)
		} else {
			files = append(files, d.Hash)
		}
	}
	return cmp.Or(
		blob.Evidence.In(s.Dir).Purge(files), blob.Memory.In(s.Dir).Purge(texts), blob.Torn.In(s.Dir).Purge(files),
		durable.EachName(filepath.Join(s.Dir, LiveDir), func(name string) error {
			if _, run := tx.LiveRun(name); run.OutputSeq != 0 {
				return durable.Remove(filepath.Join(s.Dir, LiveDir, name))
			}
			return nil
		}),
	)
}

// LiveDir has the output of pool hands that are running, where others can follow it and where it outlasts
// a supervisor that is killed. When a run ends, its output becomes evidence.
const LiveDir = "live"

// LiveLog returns the path of a run's output.
func (s *Store) LiveLog(id directive.ID, attempt int64) string {
	return filepath.Join(s.Dir, LiveDir, fmt.Sprintf("%s.%d", id, attempt))
}

// LiveRun returns the run whose output has a name in [LiveDir], or the zero Run.
func (tx *Tx) LiveRun(name string) (it outbox.Item, run outbox.Run) {
	digits, number, _ := strings.Cut(name, ".")
	attempt, _ := strconv.ParseInt(number, 10, 64)
	var id directive.ID
	if id.UnmarshalText([]byte(digits)) == nil {
		it = outbox.Load(tx, outbox.Find(tx, id), tx.Now)
		run, _ = it.Attempt(tx, attempt)
	}
	return it, run
}
