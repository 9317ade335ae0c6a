package backup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/recovery"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// A store is restored in restoringDir, within its own folder. Its files are then moved up, the chain last, so that
// it is never there without its loss record. A restore that was killed is simply run again.
const restoringDir = ".restoring"

// Restored says what a restore did.
type Restored struct {
	Dir        string     `json:"dir"`
	LogID      chain.Hash `json:"log_id"`
	Records    int64      `json:"records"` // that the backup had
	Files      int64      `json:"files"`
	ClosedLogs int        `json:"closed_logs,omitzero"`
	EndedRuns  int        `json:"ended_runs"`
	Warnings   []string   `json:"warnings,omitempty"`
}

// Restore makes a store in dir from the backup in from, and records that later records may be
// lost. dir must be absent or empty, but for a keys/ to use in place of the backup's.
func Restore(from, dir string, options Options, storeOptions store.Options) (*Restored, error) {
	if err := cmp.Or(checkOutside(dir, from), checkVacant(dir)); err != nil {
		return nil, err
	}
	staging := filepath.Join(dir, restoringDir)
	_, err := os.Stat(keyring.Dir(dir))
	ownKeys := err == nil
	if err := checkRestorable(from, dir, ownKeys); err != nil {
		return nil, err
	}
	if err := durable.Mkdir(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, chain.LockFile))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return nil, cmp.Or[error](err, fault.Errorf(fault.Conflict, "another restore into %s is under way", dir))
	}
	defer func() { _ = lock.Unlock() }()
	if err := checkVacant(dir); err != nil { // again, now that nobody else can fill it
		return nil, err
	}
	if err := clearEarlier(dir); err != nil {
		return nil, err
	}
	// The new store is first a backup of the backup, which checks all that it copies.
	options.salvage, options.withoutKeys = true, ownKeys
	copied, err := Run(Folder(from), staging, options)
	if copied == nil {
		_ = os.RemoveAll(staging)
		return nil, err
	} else if err != nil {
		copied.Warnings = append(copied.Warnings, err.Error())
	}
	recovered, err := makeLive(dir, ownKeys, storeOptions)
	if err != nil {
		_ = os.RemoveAll(staging)
		return nil, err
	}
	restored := &Restored{dir, copied.LogID, copied.Records, copied.NewFiles, copied.ClosedLogs, recovered.EndedRuns, copied.Warnings}
	return restored, moveUp(dir, ownKeys)
}

// checkVacant refuses a folder that has anything to lose.
func checkVacant(dir string) error {
	_, err := os.Stat(filepath.Join(dir, restoringDir))
	resumed := err == nil
	if _, err := os.Stat(filepath.Join(dir, chain.ChainFile)); err == nil {
		return fault.Errorf(fault.Conflict, "there is a store or a backup in %s already", dir).
			WithHint("Give a new --dir. To mend a store from a backup, run `irin chain recover --from BACKUP`.")
	}
	return durable.EachName(dir, func(name string) error {
		if resumed || slices.Contains([]string{keyring.Dir(""), chain.LockFile, "lost+found"}, name) {
			return nil
		}
		return fault.Errorf(fault.Conflict, "%s is not empty", dir).
			WithHint("Give a new or empty --dir. To mend what is left of a store, run `irin chain recover --from BACKUP`.")
	})
}

// checkRestorable finds out before the copying that the log key is at hand.
func checkRestorable(from, dir string, ownKeys bool) error {
	part, err := Folder(from).Chain(Want{Keys: !ownKeys})
	if err != nil {
		return hintIf(err, fault.NoStore, "Name a folder that `irin backup` made.")
	}
	defer part.Close()
	if part.Files[store.FinalCheckpoint] != nil {
		return fault.Errorf(fault.NotActionable, "the log in %s is closed, and can only be read", from).WithHint("Read it where it is, with --dir.")
	}
	if !ownKeys && !part.hasLogKey() {
		return fault.Errorf(fault.BadKey, "the backup in %s has no private keys", from).
			WithHint("Put the store's keys/ at %s, and run this again.", text.ShellWord(keyring.Dir(dir)))
	}
	return nil
}

func hintIf(err error, code fault.Code, hint string) error {
	if fault.Is(err, code) {
		return fault.Classify(err).WithHint("%s", hint)
	}
	return err
}

// moved are the names that a restore puts in its folder, in that order. The keys go first, so that a restore
// which was killed after that finds them as if the operator had put them there.
var moved = []string{keyring.Dir(""), "evidence", "memory", chain.TornDir, store.ArchiveDir, ".gitignore", ".gitattributes", store.CosignedFile, chain.HeadFile, chain.ChainFile}

// clearEarlier deletes what a restore that was killed has left.
func clearEarlier(dir string) error {
	for _, name := range append(slices.Clone(moved[1:]), restoringDir) {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// makeLive takes the marks of a backup from the staged copy, and records the loss.
func makeLive(dir string, ownKeys bool, options store.Options) (result recovery.Result, err error) {
	staging := filepath.Join(dir, restoringDir)
	err = durable.EachName(filepath.Join(staging, store.ArchiveDir), func(name string) error {
		if closed := filepath.Join(staging, store.ArchiveDir, name); store.IsClosed(closed) {
			return durable.Remove(filepath.Join(closed, store.BackupFile))
		}
		return nil
	})
	if err == nil && ownKeys {
		err = cmp.Or(os.RemoveAll(keyring.Dir(staging)), os.Symlink(keyring.Dir(".."), keyring.Dir(staging)))
	}
	if err = cmp.Or(err, durable.Remove(filepath.Join(staging, store.BackupFile))); err != nil {
		return result, err
	}
	return recovery.Run(staging, recovery.Request{AcceptLoss: true, Options: options})
}

func moveUp(dir string, ownKeys bool) error {
	staging := filepath.Join(dir, restoringDir)
	for i, name := range moved {
		if i == 0 && ownKeys {
			continue
		}
		if err := durable.UnlessMissing(durable.Rename(filepath.Join(staging, name), filepath.Join(dir, name))); err != nil {
			return err
		}
	}
	return os.RemoveAll(staging)
}
