package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/lineindex"
)

// checkIdentity refuses a chain that is not the log that the store opened, or one that has followed it.
func (r *round) checkIdentity() error {
	known, init := r.Identity(), lineindex.Find(r.index, 1).Hash
	if init == known.initHash {
		return nil
	}
	found, err := ReadIdentity(io.NewSectionReader(r.log, 0, r.at.Size))
	if err != nil {
		return err
	}
	if init != found.initHash || !lineage.Load(r.index).Had(known.Origin) || found.Tenant != r.Tenant || found.Test != r.Test {
		index.Damaged("it is of another log")
	}
	if err := r.checkOwner(); err != nil {
		return err
	}
	r.identity.Store(&found)
	return nil
}

// Identity returns which log this is, as of the last transaction.
func (s *Store) Identity() Identity { return *s.identity.Load() }

// Current returns which log this is now. It takes the lock only if a succession has changed that.
func (s *Store) Current() (Identity, error) {
	if s.ChainOnly() || !handover(s.Dir).pending() && holds(s.Dir, s.Identity().LogID) {
		return s.Identity(), nil
	}
	err := s.View(func(*Tx) error { return nil })
	return s.Identity(), err
}

// Locate returns the folder of a log that was in dir: that one, or one in its archive if it has been closed since.
func Locate(dir string, log chain.Hash) string {
	if FinishSuccession(dir) != nil || holds(dir, log) {
		return dir
	}
	entries, _ := os.ReadDir(filepath.Join(dir, ArchiveDir))
	for _, entry := range entries {
		if closed := filepath.Join(dir, ArchiveDir, entry.Name()); holds(closed, log) {
			return closed
		}
	}
	return dir
}

func holds(dir string, log chain.Hash) bool {
	file, err := os.Open(filepath.Join(dir, chain.ChainFile))
	if err != nil {
		return false
	}
	defer file.Close()
	found, err := ReadIdentity(file)
	return err == nil && found.LogID == log
}

// errClosed refuses a change to a closed log.
func errClosed(dir string) error {
	hint := "Its successor is in the store that it was archived from."
	if !IsClosed(dir) && !IsMirror(dir) {
		hint = "If this is a copy that was made during a succession, `irin chain succeed` starts the next log."
	}
	return readOnlyError{fault.Errorf(fault.NotActionable, "the log in %s is closed, and can only be read", dir).WithHint("%s", hint)}
}

// loadLogKey reads the log key in force. A closed log's folder has no private key, so it signs its receipts
// with that of the store in whose archive it is.
func (r *round) loadLogKey() error {
	err := r.logKey.Load(r.at.Key)
	if !errors.Is(err, fs.ErrNotExist) || !IsClosed(r.Dir) {
		return err
	}
	if r.logKey.Private, err = keyring.HeldLogKey(filepath.Join(r.Dir, "..", ".."), r.at.Key); errors.Is(err, keyring.ErrKeyNotHeld) {
		return fault.Errorf(fault.BadKey, "this needs the log key %s, and a closed log's folder has no private key", sig.KeyID(r.at.Key)).
			WithHint("Move or link the folder into its store's %s/, and name it by that path. Its last checkpoint is in %s.", ArchiveDir, FinalCheckpoint)
	}
	return err
}
