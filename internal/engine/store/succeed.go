package store

import (
	"cmp"
	"crypto"
	"errors"
	"path/filepath"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
)

// A Succession is what package successor does within [Store.Succeed].
type Succession interface {
	// Close adds the log's last record unless it has it, and returns the name of its folder in the archive.
	Close(tx *Tx, key crypto.Signer) (name string, err error)
	// Stage is called once that record is sealed. It writes the next log's chain, head and evidence to
	// next, and all of the closed log's folder but its chain and its files to closed.
	Stage(tx *Tx, key crypto.Signer, next, closed string) error
}

// Succeed closes the log, and puts the next in its place. handover.go says how that survives a crash.
func (s *Store) Succeed(with Succession) error {
	if err := folder(s.Dir).CheckWritable(); err != nil {
		return err
	}
	name, err := s.closeAndStage(with)
	// Even a commit that failed may have been kept, so the files say what happened.
	unfinished := FinishSuccession(s.Dir)
	switch archived := name != "" && exists(filepath.Join(s.Dir, ArchiveDir, name)); {
	case archived && unfinished == nil:
		return nil
	case err != nil && !archived:
		return err
	}
	return fault.Errorf(fault.IO, "the log is closed, but the next one may not be in its place yet: %v",
		cmp.Or(unfinished, errors.New("bytes follow the closing record"))).
		WithHint("Mend that, and run `irin status`, which finishes the succession.")
}

func (s *Store) closeAndStage(with Succession) (name string, err error) {
	// A copy of the folder that was made at the wrong instant has a closed log and nothing staged. The next
	// log follows from the closed one, so it can be made again.
	err = s.Attest(func(tx *Tx, _ crypto.Signer) (err error) {
		if !chaintime.Load(tx).Stopped || IsClosed(s.Dir) {
			return nil
		}
		if name, err = s.closeLog(tx, with); err != nil {
			return err
		}
		return s.stage(tx, with, name, append(tx.Line(tx.Next()-1), '\n'))
	})
	if name == "" && err == nil {
		err = s.assume() // A rotation that a crash cut short is finished first.
	}
	for name == "" && err == nil {
		err = s.Update(func(tx *Tx) (err error) {
			// The closing commit must be the file's end, so it may not be the one that overwrites a torn write.
			if name = ""; tx.Next() > tx.tip.Records {
				return nil
			}
			if name, err = s.closeLog(tx, with); err == nil {
				tx.beforeCommit = func(lines []byte) error { return s.stage(tx, with, name, lines) }
			}
			return err
		})
	}
	return name, err
}

func (s *Store) closeLog(tx *Tx, with Succession) (name string, err error) {
	// keys/log.pub must be the key that begins the next log.
	if own, err := keyring.OwnKey(s.Dir); err != nil || !own.Equal(tx.tip.Key) {
		return "", cmp.Or[error](err, fault.Errorf(fault.Conflict, "keys/log.pub is not the log key in force, %s", sig.KeyID(tx.tip.Key)).
			WithHint("If a rotation was under way, try again. Otherwise restore that file."))
	}
	if name, err = with.Close(tx, s.logKey.Private); err == nil {
		err = handover(s.Dir).check(name)
	}
	if err != nil {
		return "", err
	}
	return name, nil
}

// stage fills the staging folder, for the closing commit whose bytes are lines.
func (s *Store) stage(tx *Tx, with Succession, name string, lines []byte) error {
	h := handover(s.Dir)
	if err := errors.Join(durable.Mkdir(h.live(ArchiveDir)), durable.Mkdir(h.staged(ArchiveDir, name))); err != nil {
		return err
	}
	if err := with.Stage(tx, s.logKey.Private, h.staged(), h.staged(ArchiveDir, name)); err != nil {
		return err
	}
	return durable.WriteFile(h.staged(commitFile), lines, 0o600)
}

// finishSuccession runs at the start of a round that has found the staging folder.
func (r *round) finishSuccession() error {
	h := handover(r.Dir)
	if r.readOnly != nil {
		return h.checkReadable()
	}
	return cmp.Or(h.finish(), errAgain)
}
