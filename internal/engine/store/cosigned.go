package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/internal/base/durable"
)

// CosignedFile has the checkpoints that witnesses have cosigned. See package cosigned.
const CosignedFile = "cosigned.checkpoints"

// ReplaceCosigned writes what content returns to [CosignedFile]. It has a lock of its own, so that no
// record waits for it.
func (s *Store) ReplaceCosigned(ctx context.Context, content func() ([]byte, error)) error {
	if err := os.MkdirAll(filepath.Join(s.Dir, locksDir), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := filepath.Join(s.Dir, locksDir, CosignedFile)
	unlock, err := tryLockFile(lock)
	for ; errors.Is(err, ErrTaken) && ctx.Err() == nil; unlock, err = tryLockFile(lock) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return &os.PathError{Op: "lock", Path: lock, Err: err}
	}
	defer unlock()
	data, err := content()
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.Dir, CosignedFile), data, 0o600)
}
