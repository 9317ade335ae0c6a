package store

import (
	"io"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// What the readers of a folder must know of package backup.
const (
	// BackupFile marks a folder as a backup. A commit there would fork the log.
	BackupFile = "irin-backup.json"
	// RefreshDir is in a backup while a refresh is putting its files in place. It has the head and
	// keys/log.pub that count, and the chain if that is new.
	RefreshDir = ".refresh"
)

// IsBackup reports whether dir is marked as a backup.
func IsBackup(dir string) bool { return exists(filepath.Join(dir, BackupFile)) }

// ErrBackup refuses a change to the backup in dir.
func ErrBackup(dir string) *fault.Error {
	return fault.Errorf(fault.NotActionable, "%s is a backup, and can only be read", dir).
		WithHint("Name the store with --dir. If that is lost, `irin restore %s --dir NEW` makes another.", text.ShellWord(dir))
}

// OpenSnapshot opens the chain of a store or of a backup. At the snapshot's moment it calls still, with
// the folder that has the head and the keys which go with it.
func OpenSnapshot(dir string, still func(dir string) error) (*chain.Snapshot, error) {
	refresh, path := filepath.Join(dir, RefreshDir), filepath.Join(dir, chain.ChainFile)
	if !IsBackup(dir) {
		return chain.OpenSnapshot(path, func() error { return still(dir) })
	}
	if staged := filepath.Join(refresh, chain.ChainFile); exists(staged) {
		path = staged
	}
	var head chain.Head
	snapshot, err := chain.OpenSnapshot(path, func() error {
		current := dir
		if exists(refresh) {
			current = refresh
		}
		head, _ = chain.ReadHead(current) // If it is damaged, still finds that too.
		return still(current)
	})
	// Past a backup's head there is only what a refresh that was killed had begun to add.
	if err == nil && head.Size > 0 && head.Size < snapshot.Size() {
		snapshot.SectionReader = io.NewSectionReader(snapshot.SectionReader, 0, head.Size)
	}
	return snapshot, err
}
