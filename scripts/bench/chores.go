package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/internal/index"
)

func rebuildRow(b *bench) error {
	dropIndex := func(s *site) error { return os.RemoveAll(filepath.Join(s.dir, index.File)) }
	return b.chore("rebuild", dropIndex, "status")
}

func checkpointRow(b *bench) error {
	return b.chore("first checkpoint", (*site).warm, "chain", "checkpoint")
}

// chore times long work while another user keeps submitting. If that user times out, the row fails.
func (b *bench) chore(name string, prepare func(*site) error, args ...string) error {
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
		}, 100*time.Millisecond, s.side("submit", "--job", "Check the disk.", "--subject", "host-3"))
		if err != nil {
			return err
		}
	}
	b.growth(name, elapsed(took[0]), elapsed(took[1]))
	b.growth(name+": peak memory", size(peak[0]), size(peak[1]))
	b.growth(name+": the slowest submit beside it", elapsed(longest[0]), elapsed(longest[1]))
	return nil
}
