package audit

import (
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// files checks the evidence of a store whose writers go on, and so may drop a file after the audit's snapshot,
// or close the log and move all its files.
type files struct {
	dir string
	log chain.Hash

	mu    sync.Mutex
	read  int64               // how much of the chain is in the snapshot, or in later
	later map[chain.Hash]bool // the drops past the snapshot
}

// CheckFiles returns the check of the evidence of a snapshot of the chain in dir.
func CheckFiles(dir string, snapshot *chain.Snapshot) func(record.File) error {
	log, _ := store.ReadIdentity(io.NewSectionReader(snapshot, 0, snapshot.Size())) // If that fails, the audit says why.
	return (&files{dir: dir, log: log.LogID, read: snapshot.Size()}).check
}

func (f *files) check(file record.File) error {
	err := blob.Evidence.In(f.dir).Check(file)
	if !fault.Is(err, fault.BadEvidence) {
		return err
	}
	dir := store.Locate(f.dir, f.log)
	if dir != f.dir {
		err = blob.Evidence.In(dir).Check(file)
	}
	if fault.Is(err, fault.BadEvidence) && f.droppedSince(dir, file.SHA256) {
		return nil
	}
	return err
}

func (f *files) droppedSince(dir string, hash chain.Hash) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := filepath.Join(dir, chain.ChainFile)
	if info, err := os.Stat(path); err != nil || info.Size() <= f.read {
		return f.later[hash]
	}
	snapshot, err := chain.OpenSnapshot(path, nil)
	if err != nil {
		return f.later[hash]
	}
	defer snapshot.Close()
	if f.later == nil {
		f.later = map[chain.Hash]bool{}
	}
	_ = blob.EachDrop(io.NewSectionReader(snapshot, f.read, snapshot.Size()-f.read), func(hash chain.Hash, _ bool) { f.later[hash] = true })
	f.read = snapshot.Size()
	return f.later[hash]
}
