package chain

import (
	"errors"
	"io"
	"os"
)

// A Snapshot is a chain file as it stood between two commits. Writers go on while it is read.
type Snapshot struct {
	*io.SectionReader
	file *os.File
}

// OpenSnapshot opens a chain file, changing nothing and needing only read access. It calls still,
// if that is not nil, at the snapshot's moment, for what must be read together with the chain.
func OpenSnapshot(path string, still func() error) (_ *Snapshot, err error) {
	file, lock, err := openShared(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()

	info, err := file.Stat()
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
