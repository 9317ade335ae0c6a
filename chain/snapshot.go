package chain

import (
	"errors"
	"io"
	"os"

	"github.com/gofrs/flock"
)

// A Snapshot is a chain file as it stood between two commits. Writers go on while it is read.
type Snapshot struct {
	*io.SectionReader
	file *os.File
}

// OpenSnapshot opens a chain file, changing nothing and needing only read access. It calls still,
// if that is not nil, at the snapshot's moment, for what must be read together with the chain.
func OpenSnapshot(path string, still func() error) (_ *Snapshot, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if err := wait(lock, lock.TryRLock, lock.RLock); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	// A recovery may have replaced the file during the wait, and then the lock is on the old one.
	if locked, lockErr := lock.Stat(); err == nil && lockErr == nil && !os.SameFile(info, locked) {
		_ = file.Close()
		return OpenSnapshot(path, still)
	}
	if err == nil && still != nil {
		err = still()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Snapshot{SectionReader: io.NewSectionReader(file, 0, info.Size()), file: file}, nil
}

// Close closes the file.
func (s *Snapshot) Close() error { return s.file.Close() }
