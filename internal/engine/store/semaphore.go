package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// locksDir has a file for each named lock that is held. These locks are for work that takes too long to do
// under the log's lock. The kernel frees those of a process that dies.
const locksDir = "locks"

// ErrTaken says that others hold a lock, or every permit of a semaphore.
var ErrTaken = errors.New("the lock is taken")

// A Semaphore limits how many callers do one thing at once, across all processes that use a store's folder.
type Semaphore struct {
	Name string
	Size int
}

// TryAcquire takes the named lock and a permit of each semaphore, or takes nothing and fails with
// [ErrTaken]. The lock also keeps out the other servers of a shared log.
func (s *Store) TryAcquire(name string, semaphores ...Semaphore) (release func(), err error) {
	dir := filepath.Join(s.Dir, locksDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var held []func()
	release = func() {
		for _, unlock := range slices.Backward(held) {
			unlock()
		}
	}
	hold := func(unlock func(), failure error) {
		if err = failure; err == nil {
			held = append(held, unlock)
		}
	}
	hold(tryLockFile(filepath.Join(dir, name)))
	for _, semaphore := range semaphores {
		if err == nil {
			hold(semaphore.try(dir))
		}
	}
	if err == nil {
		hold(s.backend.TryLock(name))
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (s Semaphore) try(dir string) (unlock func(), err error) {
	for n := range s.Size {
		if unlock, err = tryLockFile(filepath.Join(dir, fmt.Sprintf("%s#%d", s.Name, n))); !errors.Is(err, ErrTaken) {
			break
		}
	}
	return unlock, err
}

// tryLockFile locks a file that is deleted just before it is unlocked. A process that had already opened it
// can then lock the deleted file, so each checks that the path still leads to the file that it locked.
func tryLockFile(path string) (unlock func(), err error) {
	lock := flock.New(path)
	if locked, err := lock.TryLock(); err != nil || !locked {
		return nil, cmp.Or(err, ErrTaken)
	}
	mine, err := lock.Stat()
	named, nameErr := os.Stat(path)
	if errors.Is(nameErr, fs.ErrNotExist) || err == nil && nameErr == nil && !os.SameFile(mine, named) {
		nameErr = ErrTaken
	}
	if err = cmp.Or(err, nameErr); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() { _, _ = os.Remove(path), lock.Unlock() }, nil
}
