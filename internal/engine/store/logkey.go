package store

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/keyfile"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
)

// A new log key waits in nextKeyFile from before the record that names it until it has sealed a
// commit. Only then does it become log.pem and log.pub. So after a crash at any step, the key in
// force is in one of the two files, and log.pub is a key that has sealed this chain.
const (
	logKeyFile  = "log.pem"
	logPubFile  = "log.pub"
	nextKeyFile = "log.next.pem"
	retiredDir  = "retired"
)

// KeysDir returns the folder of a store's keys.
func KeysDir(dir string) string { return filepath.Join(dir, "keys") }

// KeyPath returns the path of a file among the store's keys.
func (s *Store) KeyPath(name string) string { return filepath.Join(KeysDir(s.Dir), name) }

// OwnKey returns the public key that the store in dir holds its chain against.
func OwnKey(dir string) (ed25519.PublicKey, error) {
	return keyfile.ReadPublic(filepath.Join(KeysDir(dir), logPubFile))
}

// checkOwner refuses a chain that the store's own key never sealed, however sound it is otherwise.
// A busy process reads that key again only if the one that it read before will not do.
func (r *round) checkOwner() error {
	if r.pace.busy() && r.hasSealed(r.ownKeyID) {
		return nil
	}
	own, err := OwnKey(r.Dir)
	if err != nil {
		return err
	}
	if r.ownKeyID = sig.KeyID(own); r.hasSealed(r.ownKeyID) {
		return nil
	}
	cause := fmt.Errorf("the store's log key %s never sealed this chain", r.ownKeyID)
	if _, err := findLogKey(KeysDir(r.Dir), r.at.Key, retiredFile(r.at.Key)); err == nil {
		cause = fmt.Errorf("%w, which is from before the rotation to that key", cause)
	}
	return &chain.Error{Line: 1, Err: cause}
}

// hasSealed reports whether a log key has sealed anything, as it has once a record follows its own.
func (r *round) hasSealed(keyID string) bool {
	k, ok := keys.Find(r.index, keyID)
	return ok && k.Role == keys.Log && k.Records[0] != r.at.Records-1
}

func (r *round) loadLogKey() (err error) {
	if r.logKey != nil && r.at.Key.Equal(sig.Public(r.logKey)) {
		return nil
	}
	r.rotating = false
	if r.logKey, err = keyfile.ReadPrivate(r.KeyPath(logKeyFile)); err != nil {
		return err
	}
	if !r.at.Key.Equal(sig.Public(r.logKey)) {
		r.logKey, err = findLogKey(KeysDir(r.Dir), r.at.Key, nextKeyFile)
		r.rotating = err == nil
	}
	if errors.Is(err, ErrKeyNotHeld) {
		return StaleKeys(r.Dir, r.at.Key)
	}
	return err
}

// ErrKeyNotHeld is the cause when none of a store's files has the private half of a log key.
var ErrKeyNotHeld = errors.New("the store does not hold that log key")

// StaleKeys refuses to go on from a sound chain whose log key the store in dir does not hold.
func StaleKeys(dir string, inForce ed25519.PublicKey) error {
	cause := "those keys are from before a rotation"
	if own, err := OwnKey(dir); err == nil && own.Equal(inForce) {
		cause = logKeyFile + " is from before a rotation, or of another log"
	}
	return fault.Errorf(fault.BadKey, "the chain's log key is %s, which is not in %s: %s", sig.KeyID(inForce), KeysDir(dir), cause).
		WithHint("The chain is not at fault. Restore keys/ from a copy that was made after the last rotation.")
}

// HeldLogKey returns the private half of a log key that the store in dir has, or once had.
func HeldLogKey(dir string, public ed25519.PublicKey) (ed25519.PrivateKey, error) {
	return findLogKey(KeysDir(dir), public, logKeyFile, nextKeyFile, retiredFile(public))
}

// findLogKey returns the private half of a log key from the first of the files that has it.
func findLogKey(keysDir string, public ed25519.PublicKey, files ...string) (ed25519.PrivateKey, error) {
	for _, name := range files {
		key, err := keyfile.ReadPrivate(filepath.Join(keysDir, name))
		if err == nil && public.Equal(sig.Public(key)) {
			return key, nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, ErrKeyNotHeld
}

func retiredFile(public ed25519.PublicKey) string {
	return filepath.Join(retiredDir, sig.KeyID(public)+".pem")
}

// Rotate hands the log to a new key, and has that key seal a first commit.
func (s *Store) Rotate(next ed25519.PrivateKey) error {
	// A rotation that a crash cut short, or that another process has begun, is finished first, as it
	// needs the same file. Only meeting the same one twice shows that it cannot be.
	for finished := ed25519.PublicKey(nil); ; {
		var pending ed25519.PublicKey
		err := s.Update(func(tx *Tx) error {
			if pending = nil; !s.rotating {
				if err := tx.Add(&chain.Rotate{Key: sig.Public(next)}); err != nil {
					return err
				}
				return keyfile.WritePrivate(s.KeyPath(nextKeyFile), next)
			}
			if pending = tx.Tip().Key; pending.Equal(finished) {
				return errors.New("the last rotation could not be finished")
			}
			return tx.Add(&record.Assume{})
		})
		if err != nil {
			return err
		}
		if finished = pending; pending == nil {
			return s.assume()
		}
	}
}

func (s *Store) assume() error {
	return s.Update(func(tx *Tx) error {
		if s.rotating {
			return tx.Add(&record.Assume{})
		}
		return nil
	})
}

// finishRotation follows a commit. If it fails, the next commit tries again.
func (r *round) finishRotation() error {
	if !r.rotating {
		return nil
	}
	current := r.KeyPath(logKeyFile)
	old, err := keyfile.ReadPrivate(current)
	if err != nil {
		return err
	}
	if !old.Equal(r.logKey) {
		if err := r.installLogKey(old); err != nil {
			return err
		}
	}
	r.rotating = false
	return nil
}

func (r *round) installLogKey(old ed25519.PrivateKey) error {
	// The old key is kept: recovering from a loss that reaches back past the rotation needs it.
	if err := durable.Mkdir(r.KeyPath(retiredDir)); err != nil {
		return err
	}
	if err := keyfile.WritePrivate(r.KeyPath(retiredFile(sig.Public(old))), old); err != nil {
		return err
	}
	if err := keyfile.WritePublic(r.KeyPath(logPubFile), sig.Public(r.logKey)); err != nil {
		return err
	}
	return durable.Rename(r.KeyPath(nextKeyFile), r.KeyPath(logKeyFile))
}
