package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/internal/engine/index"
)

func (s *site) dropIndex() error { return os.RemoveAll(filepath.Join(s.dir, index.File)) }

// rebuild is the side that builds the index anew.
func (s *site) rebuild() (time.Duration, error) {
	if err := s.dropIndex(); err != nil {
		return 0, err
	}
	settle()
	return s.side("status")()
}

// replaysRow holds the other work that replays a whole chain against an audit of it.
func replaysRow(b *bench) error {
	n := b.scaled(largeSize)
	tenth, err := b.history(n / 10)
	if err != nil {
		return err
	}
	s, _, err := b.largeHistory()
	if err != nil {
		return err
	}
	var peak int
	report := func() (took time.Duration, err error) {
		took, peak, err = s.peakMemory("report")
		return took, err
	}
	took, err := interleave(1, s.side("chain", "verify"), report, s.rebuild, tenth.rebuild)
	if err != nil {
		return err
	}
	audit, rebuilt := elapsed(took[0].median()), elapsed(took[2].median())
	b.versus(fmt.Sprintf("rebuilding the index, %s directives acked", count(n)), rebuilt, "a full audit", audit, atMost(0.5))
	b.growth("rebuilding the index, at ten times the size", elapsed(took[3].median()), rebuilt)
	b.versus("report, of the same chain", elapsed(took[1].median()), "a full audit", audit, atMost(1.15))
	b.under("report, peak memory", size(peak), size(256e6))
	return nil
}

func rebuildRow(b *bench) error { return b.longWork("rebuild", (*site).dropIndex, "status") }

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
