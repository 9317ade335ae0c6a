package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/internal/engine/index"
)

func rebuildRow(b *bench) error {
	dropIndex := func(s *site) error { return os.RemoveAll(filepath.Join(s.dir, index.File)) }
	return b.longWork("rebuild", dropIndex, "status")
}

func checkpointRow(b *bench) error {
	return b.longWork("first checkpoint", (*site).warm, "chain", "checkpoint")
}

// crowd returns the side that runs a command many times at once.
func (s *site) crowd(args ...string) side {
	const users = 64
	return func() (time.Duration, error) {
		return timed(func() error {
			return share(users, users, func(int) error {
				_, err := execute(s.irin(args...))
				return err
			})
		})
	}
}

// longWork times long work while other users keep submitting. If one times out, the row fails.
func (b *bench) longWork(name string, prepare func(*site) error, args ...string) error {
	small, large, err := b.freshHistories()
	if err != nil {
		return err
	}
	var took, longest [2]time.Duration
	var peak [2]int
	for i, s := range []*site{small, large} {
		if err := prepare(s); err != nil {
			return err
		}
		settle()
		took[i], longest[i], err = beside(func() (d time.Duration, err error) {
			d, peak[i], err = s.peakMemory(args...)
			return d, err
		}, 100*time.Millisecond, s.crowd("submit", "--job", "Check the disk.", "--subject", "host-3"))
		if err != nil {
			return err
		}
	}
	b.growth(name, elapsed(took[0]), elapsed(took[1]))
	b.growth(name+": peak memory", size(peak[0]), size(peak[1]))
	b.growth(name+": the slowest of 64 submits beside it", elapsed(longest[0]), elapsed(longest[1]))
	return nil
}
