package store

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
)

// KeyPath returns the path of a file among the store's keys.
func (s *Store) KeyPath(name string) string { return filepath.Join(keyring.Dir(s.Dir), name) }

// checkOwner refuses a chain that the store's own key never sealed, however valid it is otherwise.
func (r *round) checkOwner() error {
	own, err := keyring.OwnKey(r.Dir)
	if err != nil {
		return err
	}
	// A log key has sealed something once any record follows the one that names it. One that counts as
	// revoked was an earlier log's.
	k, ok := keys.Find(r.index, sig.KeyID(own))
	if ok && k.Role == keys.Log && !k.Revoked && k.Records[0] != r.at.Records-1 {
		return nil
	}
	cause := fmt.Errorf("the store's log key %s never sealed this chain", sig.KeyID(own))
	if keyring.IsRetired(r.Dir, r.at.Key) {
		cause = fmt.Errorf("%w, which is from before the rotation to that key", cause)
	}
	return &chain.Error{Line: 1, Err: cause}
}

// Rotate replaces the log key with next, and has next seal a first commit. See package keyring.
func (s *Store) Rotate(next crypto.Signer) error {
	// A key that cannot sign would be the end of the log.
	if err := sshagent.Check(next); err != nil {
		return err
	}
	// An earlier rotation may be unfinished, after a crash or in another process. It uses the same file, so it
	// is finished first. Meeting the same one twice means that it cannot be finished.
	for finished := ed25519.PublicKey(nil); ; {
		var pending ed25519.PublicKey
		err := s.Update(func(tx *Tx) error {
			if pending = nil; !s.logKey.Rotating {
				if err := tx.Add(&chain.Rotate{Key: sig.Public(next)}); err != nil {
					return err
				}
				return s.logKey.BeginRotation(next)
			}
			if pending = tx.Tip().Key; pending.Equal(finished) {
				return errors.New("the last rotation could not be finished")
			}
			return tx.AddOwn(&record.Assume{})
		})
		if err != nil {
			return err
		}
		if finished = pending; pending == nil {
			return s.assume()
		}
	}
}

// assume has a new log key seal its first commit, unless another update has done so.
func (s *Store) assume() error {
	return s.Update(func(tx *Tx) error {
		if s.logKey.Rotating {
			return tx.AddOwn(&record.Assume{})
		}
		return nil
	})
}
