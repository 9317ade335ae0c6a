package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
)

// A succession takes effect at one instant: when the commit that closes the log is on the chain. Before
// that, all that needs a key or room on the disk is put in a staging folder:
//
//	.next/chain.jsonl, head, evidence/   the next log
//	.next/archive/NAME/                  the closed log's folder, as yet without its chain and its files
//	.next/commit                         the bytes of that commit, written last
//
// Whoever next takes the lock and finds the folder moves the files into place if the chain ends with those
// bytes, and otherwise deletes it. Every step can be repeated, so a crash is no special case.
const (
	ArchiveDir = "archive"
	// FinalCheckpoint is in a closed log's folder, and marks it as one.
	FinalCheckpoint = "final.checkpoint"

	stagingDir = ".next"
	commitFile = "commit"
)

// A handover is the folder of a store that is being succeeded, whose lock the caller holds.
type handover string

func (h handover) live(name ...string) string {
	return filepath.Join(string(h), filepath.Join(name...))
}

func (h handover) staged(name ...string) string { return h.live(stagingDir, filepath.Join(name...)) }

func (h handover) pending() bool { return exists(h.staged()) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsClosed reports whether dir is the folder of a closed log.
func IsClosed(dir string) bool { return exists(filepath.Join(dir, FinalCheckpoint)) }

// FinishSuccession finishes or undoes a succession that is under way in dir. It is for code that reads a
// store's files by itself. One who may only read them finds the store as it is.
func FinishSuccession(dir string) error {
	h := handover(dir)
	if !h.pending() {
		return nil
	}
	file, err := os.OpenFile(h.live(chain.ChainFile), os.O_RDWR, 0)
	if _ = file.Close(); durable.Denied(err) {
		snapshot, err := chain.OpenSnapshot(h.live(chain.ChainFile), h.checkReadable)
		if err != nil {
			return err
		}
		return snapshot.Close()
	}
	lock, err := chain.Acquire(dir)
	if err != nil {
		return err
	}
	return errors.Join(h.finish(), lock.Release())
}

// checkReadable keeps a reader from taking files that are half moved for damage.
func (h handover) checkReadable() error {
	if closed, _ := h.closed(); !closed {
		return nil
	}
	return fault.Errorf(fault.IO, "the log in %s is closed, and the next one is not yet in its place", string(h)).
		WithHint("Any command by a user who can write to the store finishes that, such as `irin status`.")
}

// check refuses a store whose folders could not be moved once the log is closed.
func (h handover) check(name string) error {
	if exists(h.live(ArchiveDir, name)) {
		return fault.Errorf(fault.Conflict, "%s is there already", h.live(ArchiveDir, name)).
			WithHint("This log was closed before, and then restored from a backup. Move that folder away.")
	}
	for _, folder := range []string{ArchiveDir, string(blob.Evidence), chain.TornDir} {
		info, err := os.Lstat(h.live(folder))
		// Linux compares the mounts before it looks for the file.
		if err == nil && (!info.IsDir() || errors.Is(os.Rename(h.live(folder, stagingDir), h.staged()), syscall.EXDEV)) {
			return fault.Errorf(fault.IO, "%s is a link or a mount, and a succession moves files by renaming them", h.live(folder)).
				WithHint("Make it an ordinary folder. A closed log can be moved anywhere afterwards.")
		}
	}
	return nil
}

// finish leaves the store with one whole log, and no staging folder.
func (h handover) finish() error {
	closed, err := h.closed()
	if err == nil && closed {
		err = h.replaceLog()
	}
	if err == nil && exists(h.staged(commitFile)) {
		err = h.forgetCommit()
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(h.staged())
}

// forgetCommit deletes the commit's file, after which the rest of the staging folder is rubbish. The
// chain is flushed first, so that no power cut brings back a closed log that has no successor.
func (h handover) forgetCommit() error {
	for _, path := range []string{h.live(chain.ChainFile), h.live()} {
		if err := durable.SyncDir(path); err != nil { // It flushes a file as well.
			return err
		}
	}
	if err := os.Remove(h.staged(commitFile)); err != nil {
		return err
	}
	return durable.SyncDir(h.staged())
}

// closed reports whether the store's chain ends with the staged commit.
func (h handover) closed() (bool, error) {
	commit, err := os.ReadFile(h.staged(commitFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	file, err := os.Open(h.live(chain.ChainFile))
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < int64(len(commit)) {
		return false, err
	}
	end := make([]byte, len(commit))
	_, err = file.ReadAt(end, info.Size()-int64(len(end)))
	return err == nil && bytes.Equal(end, commit), err
}

// replaceLog puts the closed log in the archive, and the next in its place. The chain goes last: readers
// lock that file, so none can see the new one until all else is there.
func (h handover) replaceLog() error {
	names, err := os.ReadDir(h.staged(ArchiveDir))
	if err == nil && len(names) > 0 {
		err = h.archive(names[0].Name())
	}
	if err != nil {
		return err
	}
	if err := durable.Mkdir(h.live(string(blob.Evidence))); err != nil {
		return err
	}
	files, err := os.ReadDir(h.staged(string(blob.Evidence)))
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := os.Rename(h.staged(string(blob.Evidence), file.Name()), h.live(string(blob.Evidence), file.Name())); err != nil {
			return err
		}
	}
	// The index would be rebuilt anyway. But it has text of the closed log, which must go when that folder does.
	_, _ = os.Remove(h.live(index.File)), os.Remove(h.live(index.StampFile))
	// Flushed here, since whoever moved the files may have died before doing so.
	if err := errors.Join(durable.SyncDir(h.live(string(blob.Evidence))), durable.SyncDir(h.live(ArchiveDir))); err != nil {
		return err
	}
	if err := moveIfThere(h.staged(chain.HeadFile), h.live(chain.HeadFile)); err != nil {
		return err
	}
	return durable.Rename(h.staged(chain.ChainFile), h.live(chain.ChainFile))
}

// archive gives the closed log's folder its chain and its files, and then its place.
func (h handover) archive(name string) error {
	folder := h.staged(ArchiveDir, name)
	if err := h.keepChain(filepath.Join(folder, chain.ChainFile)); err != nil {
		return err
	}
	for _, files := range []string{string(blob.Evidence), chain.TornDir, CosignedFile} {
		// A writer that has yet to take the lock may have made the folder again.
		if to := filepath.Join(folder, files); !exists(to) {
			if err := moveIfThere(h.live(files), to); err != nil {
				return err
			}
		}
	}
	if err := durable.SyncDir(folder); err != nil {
		return err
	}
	return durable.Rename(folder, h.live(ArchiveDir, name))
}

// keepChain flushes the closed chain, and gives it a second name.
func (h handover) keepChain(path string) error {
	commit, err := os.ReadFile(h.staged(commitFile))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(h.live(chain.ChainFile), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// After a flush has failed, only writing the bytes again makes the next one count.
	if _, err := file.WriteAt(commit, info.Size()-int64(len(commit))); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return durable.Copy(path, file, 0o600) // Some file systems have no hard links.
}

func moveIfThere(from, to string) error {
	if err := durable.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
