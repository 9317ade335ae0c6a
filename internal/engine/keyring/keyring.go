// Package keyring manages the log keys in a store's keys/ folder. Start with [LogKey].
//
// A rotation must survive a crash at any step. So the new key is written to log.next.pem before the
// record that names it, and becomes log.pem and log.pub only after it has sealed a commit. The key in
// force is then always in one of the two files, and log.pub is always a key that has sealed this chain.
//
// The .pem file of a key that is in ssh-agent has its public half. So one rename moves a key of either sort.
package keyring

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/fault"
)

const (
	logKeyFile  = "log.pem"
	logPubFile  = "log.pub"
	nextKeyFile = "log.next.pem"
	retiredDir  = "retired"
)

// Dir returns the folder of a store's keys.
func Dir(dir string) string { return filepath.Join(dir, "keys") }

// RetiredDir returns the folder of a store's earlier log keys.
func RetiredDir(dir string) string { return filepath.Join(Dir(dir), retiredDir) }

// OwnKey returns the public key that the store in dir checks its chain against.
func OwnKey(dir string) (ed25519.PublicKey, error) {
	return keyfile.ReadPublic(filepath.Join(Dir(dir), logPubFile))
}

// ErrKeyNotHeld is the cause when none of a store's files has the private half of a log key.
var ErrKeyNotHeld = errors.New("the store does not hold that log key")

// StaleKeys returns the error for a valid chain whose log key the store in dir does not hold.
func StaleKeys(dir string, inForce ed25519.PublicKey) error {
	cause := "those keys are from before a rotation"
	if own, err := OwnKey(dir); err == nil && own.Equal(inForce) {
		cause = logKeyFile + " is from before a rotation, or of another log"
	}
	return fault.Errorf(fault.BadKey, "the chain's log key is %s, which is not in %s: %s", sig.KeyID(inForce), Dir(dir), cause).
		WithHint("The chain is not at fault. Restore keys/ from a copy that was made after the last rotation.")
}

// HeldLogKey returns the private half of a log key that the store in dir has, or once had.
func HeldLogKey(dir string, public ed25519.PublicKey) (crypto.Signer, error) {
	return findLogKey(Dir(dir), public, logKeyFile, nextKeyFile, retiredFile(public))
}

// findLogKey returns the private half of a log key from the first of the files that has it.
func findLogKey(keysDir string, public ed25519.PublicKey, files ...string) (crypto.Signer, error) {
	for _, name := range files {
		key, err := read(filepath.Join(keysDir, name))
		if err == nil && public.Equal(sig.Public(key)) {
			return key, nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, ErrKeyNotHeld
}

// read loads a log key. It signs while the lock is held, so its agent gets little time.
func read(path string) (crypto.Signer, error) {
	key, err := keyfile.ReadSigner(path)
	if sshagent.Holds(key) {
		key = sshagent.New(sig.Public(key), sshagent.Brief)
	}
	return key, err
}

func retiredFile(public ed25519.PublicKey) string {
	return filepath.Join(retiredDir, sig.KeyID(public)+".pem")
}

// IsRetired reports whether the store in dir has rotated away from a log key.
func IsRetired(dir string, public ed25519.PublicKey) bool {
	_, err := findLogKey(Dir(dir), public, retiredFile(public))
	return err == nil
}

// A LogKey is the private key that seals a store's commits. Use it only under the store's lock.
type LogKey struct {
	StoreDir string
	Private  crypto.Signer // set by [LogKey.Load]
	Rotating bool          // Private is still in log.next.pem
}

func (k *LogKey) path(name string) string { return filepath.Join(Dir(k.StoreDir), name) }

// Load reads the private half of the key that the chain has in force, unless it is loaded already.
func (k *LogKey) Load(inForce ed25519.PublicKey) (err error) {
	if k.Private != nil && inForce.Equal(sig.Public(k.Private)) {
		return nil
	}
	k.Rotating = false
	if k.Private, err = read(k.path(logKeyFile)); err != nil {
		return err
	}
	if !inForce.Equal(sig.Public(k.Private)) {
		k.Private, err = findLogKey(Dir(k.StoreDir), inForce, nextKeyFile)
		k.Rotating = err == nil
	}
	if errors.Is(err, ErrKeyNotHeld) {
		return StaleKeys(k.StoreDir, inForce)
	}
	return err
}

// BeginRotation saves the next key. Call it before the record that names that key is committed.
func (k *LogKey) BeginRotation(next crypto.Signer) error {
	return keyfile.WriteSigner(k.path(nextKeyFile), next)
}

// FinishRotation makes the loaded key log.pem, if it is not yet. Call it after that key has sealed a commit.
func (k *LogKey) FinishRotation() error {
	if !k.Rotating {
		return nil
	}
	old, err := read(k.path(logKeyFile))
	if err == nil && !sig.Public(old).Equal(sig.Public(k.Private)) {
		err = k.replace(old)
	}
	k.Rotating = err != nil
	return err
}

func (k *LogKey) replace(old crypto.Signer) error {
	// The old key is kept: recovering from a loss that reaches back past the rotation needs it.
	if err := durable.Mkdir(k.path(retiredDir)); err != nil {
		return err
	}
	if err := keyfile.WriteSigner(k.path(retiredFile(sig.Public(old))), old); err != nil {
		return err
	}
	if err := keyfile.WritePublic(k.path(logPubFile), sig.Public(k.Private)); err != nil {
		return err
	}
	return durable.Rename(k.path(nextKeyFile), k.path(logKeyFile))
}
