// Package backup keeps a copy of a store that always verifies, and makes a store from one again. Start with
// [Run] and [Restore].
//
// A backup is laid out as a store is. A refresh reads only the lines past its end, checks them, and fetches the
// files that they name (refresh.go). It takes effect in one rename (commit.go). A closed log is a backup of its
// own, in archive/. The records come from a [Source], which is a folder or a server.
package backup

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/realpath"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// Options adjust a backup.
type Options struct {
	// Public leaves out private keys, remembered texts and torn/. A backup stays as it was first made.
	Public bool
	// OnlyLogKey leaves out the other public keys in keys/, which may have some that were never enrolled.
	OnlyLogKey bool
	// Trusted, if it has any keys, has one that must have sealed a log which is new to the backup.
	Trusted []ed25519.PublicKey
	// Progress, if set, is told how many bytes of the chain are copied, and then how many files.
	Progress func(done, total int64)

	// A restore saves what it can, and may have keys of its own.
	salvage, withoutKeys bool
}

// A Result says what a backup holds, and what this run changed.
type Result struct {
	Dir         string     `json:"dir"`
	LogID       chain.Hash `json:"log_id"`
	Records     int64      `json:"records"`
	Head        chain.Hash `json:"head"`
	Public      bool       `json:"public"`       // it has no secret of the store's own
	PrivateKeys bool       `json:"private_keys"` // it has the log key in force
	InAgent     bool       `json:"log_key_in_agent,omitzero"`
	ClosedLogs  int        `json:"closed_logs,omitzero"`

	NewRecords int64 `json:"new_records"`
	NewFiles   int64 `json:"new_files"`
	NewBytes   int64 `json:"new_bytes"`
	Deleted    int64 `json:"deleted_files,omitzero"` // that were dropped or rejected since the last run
	// Warnings are about what the backup lacks, though it verifies.
	Warnings []string `json:"warnings,omitempty"`
}

type run struct {
	Options
	Result
	source Source
	top    *folder

	incomplete error // says that a closed log was copied without some of its files
}

// errSucceeded says that the log was closed during a run, which must then begin again.
var errSucceeded = errors.New("the log was succeeded")

// Run makes or refreshes the backup in dir. If only a closed log fails, the result comes with the error.
func Run(source Source, dir string, options Options) (*Result, error) {
	if local, ok := source.(Folder); ok {
		if err := checkOutside(dir, string(local)); err != nil {
			return nil, err
		}
	}
	// Nothing is made before the source has answered.
	logs, err := readLineage(source)
	if err != nil {
		return nil, err
	}
	top, err := openFolder(dir, options.Public)
	if err != nil {
		return nil, err
	}
	defer top.close()
	r := &run{Options: options, Result: Result{Dir: dir}, source: source, top: top}
	for {
		closedErr, err := r.copyLogs(logs)
		if err == nil {
			return r.conclude(), cmp.Or(closedErr, r.incomplete)
		}
		if !errors.Is(err, errSucceeded) {
			return nil, err
		}
		before := logs.current
		if logs, err = readLineage(source); err != nil || logs.current == before {
			return nil, cmp.Or(err, errSucceeded)
		}
	}
}

// copyLogs copies the closed logs, oldest first, and then the current one. Nobody can mend a closed log that
// is damaged, so that does not keep the current one from being copied.
func (r *run) copyLogs(logs lineage) (closedErr, _ error) {
	if held := r.top.Log; held != (chain.Hash{}) && held != logs.current {
		i := slices.IndexFunc(logs.closed, func(c closedLog) bool { return c.ID == held })
		if i < 0 {
			return nil, fault.Errorf(fault.Conflict, "%s is a backup of another log, %s", r.top.dir, held).
				WithHint("Give each store a folder of its own. If this store was restored from before that log began, keep that backup.")
		}
		if err := r.archiveHeld(logs.closed[i]); err != nil {
			return nil, err
		}
	}
	for _, closed := range logs.closed {
		if err := r.copyClosed(closed); err != nil && closedErr == nil {
			failure := fault.Classify(err)
			closedErr = fault.Errorf(failure.Code, "the closed log %s could not be copied: %s", closed.Name(), failure.Message).
				WithHint("The current log was copied. Mend that folder in the store's %s/, or move it out of there.", store.ArchiveDir)
		}
	}
	return closedErr, r.refresh(r.top, r.source, logs.current, nil)
}

// archiveHeld gives the log that the backup has been following, and that is now closed, its place in archive/.
// It stays at the top as well, where it can be restored, until the next log replaces it.
func (r *run) archiveHeld(closed closedLog) error {
	if closed.present {
		part, err := r.top.follow(r.source, closed.ID, false)
		if err != nil {
			return err
		}
		_ = part.Close()
	}
	archived, err := r.openArchived(closed)
	if err != nil {
		return err
	}
	defer archived.close()
	if r.trust(r.top.Tip.Key); archived.Tip.Records >= r.top.Tip.Records {
		return nil
	}
	// This copies nothing that is new, so its counts are not kept.
	inner := run{top: r.top}
	if err = inner.refresh(archived, linked{Folder(r.top.dir)}, closed.ID, nil); err != nil && closed.present {
		return r.refresh(archived, r.source, closed.ID, &closed) // The store may have what the backup has lost.
	}
	return err
}

func (r *run) openArchived(closed closedLog) (*folder, error) {
	archived, err := openFolder(filepath.Join(r.top.dir, store.ArchiveDir, closed.Name()), r.top.Public)
	if err == nil && archived.Log != (chain.Hash{}) && archived.Log != closed.ID {
		archived.close()
		return nil, fault.Errorf(fault.Conflict, "%s is a backup of another log", archived.dir)
	}
	return archived, err
}

func (r *run) copyClosed(closed closedLog) error {
	dir := filepath.Join(r.top.dir, store.ArchiveDir, closed.Name())
	if !closed.present && !store.IsBackup(dir) {
		return nil // The operator has put it elsewhere.
	}
	archived, err := r.openArchived(closed)
	if err != nil {
		return err
	}
	defer archived.close()
	switch lacking := closed.Records - archived.Tip.Records; {
	case lacking == 0:
	case closed.present:
		err = r.refresh(archived, r.source, closed.ID, &closed)
	default:
		r.warn("%s has %d of that closed log's %d records, and the store no longer has the log; it keeps any file that the rest dropped",
			dir, archived.Tip.Records, closed.Records)
	}
	r.trust(archived.Tip.Key)
	return err
}

// trust lets a log's last key begin the next log.
func (r *run) trust(key ed25519.PublicKey) {
	if key != nil && (len(r.Trusted) > 0 || r.top.Tip.Records > 0) {
		r.Trusted = append(r.Trusted, key)
	}
}

func (r *run) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *run) conclude() *Result {
	top, result := r.top, &r.Result
	result.LogID, result.Records, result.Head, result.Public = top.Log, top.Tip.Records, top.Tip.Hash, top.Public
	key, err := keyring.HeldLogKey(top.dir, top.Tip.Key)
	result.InAgent = sshagent.Holds(key)
	result.PrivateKeys = err == nil && !result.InAgent
	archived, _ := os.ReadDir(filepath.Join(top.dir, store.ArchiveDir))
	result.ClosedLogs = len(archived)
	return result
}

// checkOutside refuses a folder that is, or would be, within another.
func checkOutside(dir, other string) error {
	if _, err := os.Stat(other); err != nil {
		return store.Missing(other, err)
	}
	// The paths of the folder's files are cleaned, which can change what ".." means.
	if realpath.Within(dir, other) || realpath.Within(filepath.Clean(dir), other) {
		return fault.Errorf(fault.Usage, "%s is within %s, and would be lost with it", dir, other).
			WithHint("Name a folder elsewhere, best on another disk.")
	}
	return nil
}

// linked is a backup as the source for its own archive, whose files need not take room twice.
type linked struct{ Folder }

func (l linked) link(kind blob.Kind, hash chain.Hash, to string) bool {
	return os.Link(filepath.Join(string(kind.In(string(l.Folder))), hash.String()), to) == nil
}
