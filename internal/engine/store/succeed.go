package store

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/lineindex"
)

// A Succession is what package successor does within [Store.Succeed].
type Succession interface {
	// Close adds the log's last record, and returns the name of its folder in the archive.
	Close(tx *Tx, key ed25519.PrivateKey) (name string, err error)
	// Stage is called once that record is sealed. It writes the next log's chain, head and evidence to
	// next, and all of the closed log's folder but its chain and its files to closed.
	Stage(tx *Tx, key ed25519.PrivateKey, next, closed string) error
}

// Succeed closes the log, and puts the next in its place. handover.go says how that survives a crash.
func (s *Store) Succeed(with Succession) error {
	if _, local := s.backend.(folder); !local {
		return ErrMirror(s.Dir)
	}
	if err := s.assume(); err != nil { // A rotation that a crash cut short is finished first.
		return err
	}
	var name string
	var err error
	for name == "" && err == nil {
		err = s.Update(func(tx *Tx) (err error) {
			name, err = s.closeLog(tx, with)
			return err
		})
	}
	// Even a commit that failed may have been kept, so the files say what happened.
	unfinished := FinishSuccession(s.Dir)
	switch closed := name != "" && (err == nil || exists(handover(s.Dir).live(ArchiveDir, name))); {
	case !closed:
		return err
	case unfinished == nil:
		return nil
	}
	return fault.Errorf(fault.IO, "the log is closed, but the next one may not be in its place yet: %v", unfinished).
		WithHint("Mend that, and run `irin status`, which finishes the succession.")
}

// closeLog returns no name if something else had to be committed first.
func (s *Store) closeLog(tx *Tx, with Succession) (name string, err error) {
	// The closing commit must be the file's end, so it may not be the one that overwrites a torn write.
	if tx.Next() > tx.tip.Records {
		return "", nil
	}
	// keys/log.pub must be the key that begins the next log.
	if own, err := keyring.OwnKey(s.Dir); err != nil || !own.Equal(tx.tip.Key) {
		return "", cmp.Or[error](err, fault.Errorf(fault.Conflict, "keys/log.pub is not the log key in force, %s", sig.KeyID(tx.tip.Key)).
			WithHint("If a rotation was under way, try again. Otherwise restore that file."))
	}
	if name, err = with.Close(tx, s.logKey.Private); err != nil {
		return "", err
	}
	h := handover(s.Dir)
	if err := h.check(name); err != nil {
		return "", err
	}
	tx.beforeCommit = func(lines []byte) error {
		if err := errors.Join(durable.Mkdir(h.live(ArchiveDir)), durable.Mkdir(h.staged(ArchiveDir, name))); err != nil {
			return err
		}
		if err := with.Stage(tx, s.logKey.Private, h.staged(), h.staged(ArchiveDir, name)); err != nil {
			return err
		}
		return durable.WriteFile(h.staged(commitFile), lines, 0o600)
	}
	return name, nil
}

// finishSuccession runs at the start of a round that has found the staging folder.
func (r *round) finishSuccession() error {
	h := handover(r.Dir)
	if r.readOnly == nil {
		if err := h.finish(); err != nil {
			return err
		}
		return errAgain
	}
	if closed, _ := h.closed(); closed {
		return h.errUnfinished()
	}
	return nil
}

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
	if s.ChainOnly() || !handover(s.Dir).pending() && s.stillOpened() {
		return s.Identity(), nil
	}
	err := s.View(func(*Tx) error { return nil })
	return s.Identity(), err
}

func (s *Store) stillOpened() bool {
	file, err := os.Open(filepath.Join(s.Dir, chain.ChainFile))
	if err != nil {
		return false
	}
	defer file.Close()
	found, err := ReadIdentity(file)
	return err == nil && found.LogID == s.Identity().LogID
}

// errClosed refuses a change to a closed log.
func errClosed(dir string) error {
	return readOnlyError{fault.Errorf(fault.NotActionable, "the log in %s is closed, and can only be read", dir).
		WithHint("Its successor is in the store that it was archived from. Name that with --dir.")}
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
