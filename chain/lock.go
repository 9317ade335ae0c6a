package chain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// LockTimeout is how long anything waits for a log that another holds.
const LockTimeout = 30 * time.Second

// ErrLockTimeout is the cause when a log stayed locked for [LockTimeout].
var ErrLockTimeout = errors.New("another process has held the lock for 30 s")

// A Lock keeps every other user out of a log, in this process and in others.
type Lock struct {
	dir          string
	named, chain *flock.Flock
}

// Acquire locks the log in dir, whose chain need not exist.
func Acquire(dir string) (*Lock, error) {
	// Goroutines that share a Flock exclude nothing, so each acquisition has its own.
	l := &Lock{
		dir:   dir,
		named: flock.New(filepath.Join(dir, LockFile)),
		chain: flock.New(filepath.Join(dir, ChainFile), flock.SetFlag(os.O_RDONLY)),
	}
	if err := wait(l.named, l.named.TryLock, l.named.Lock); err != nil {
		return nil, err
	}
	if err := wait(l.chain, l.chain.TryLock, l.chain.Lock); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, l.named.Unlock())
	}
	return l, nil
}

// Release lets the next user in.
func (l *Lock) Release() error {
	return errors.Join(l.chain.Unlock(), l.named.Unlock())
}

// wait sleeps in the kernel, which wakes it at once; polling would multiply the slowest waits.
func wait(lock *flock.Flock, try func() (bool, error), block func() error) error {
	if ok, err := try(); ok || err != nil {
		return err
	}
	got := make(chan error, 1)
	go func() { got <- block() }()
	select {
	case err := <-got:
		return err
	case <-time.After(LockTimeout):
		// flock(2) cannot be called off, so the lock is given back if it ever comes.
		go func() {
			if <-got == nil {
				_ = lock.Unlock()
			}
		}()
		return fmt.Errorf("%s: %w", lock.Path(), ErrLockTimeout)
	}
}
