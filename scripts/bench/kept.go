package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/service"
)

const (
	smallSize = 1000
	largeSize = 1_000_000
)

// keep returns the folder of something that is slow to make, and has generate fill it unless an
// earlier run did so to the end.
func (b *bench) keep(name string, generate func(dir string) error) (string, error) {
	dir := filepath.Join(b.kept, name)
	done := dir + ".done"
	if exists(dir) && exists(done) {
		return dir, nil
	}
	log.Printf("  generating %s", name)
	for _, remains := range []string{done, dir} {
		if err := os.RemoveAll(remains); err != nil {
			return "", err
		}
	}
	if err := generate(dir); err != nil {
		return "", fmt.Errorf("generating %s: %w", name, err)
	}
	log.Printf("  generated")
	return dir, os.WriteFile(done, nil, 0o600)
}

// keepStore is keep for a store, which it returns warm.
func (b *bench) keepStore(name, clock string, fill func(*site) error) (*site, error) {
	dir, err := b.keep(name, func(dir string) error {
		s, err := b.create(dir, clock)
		if err != nil {
			return err
		}
		return fill(s)
	})
	if err != nil {
		return nil, err
	}
	return b.openWarm(dir, clock)
}

func (b *bench) openWarm(dir, clock string) (*site, error) {
	s, err := b.open(dir, clock)
	if err != nil {
		return nil, err
	}
	return s, s.warm()
}

// history returns a store of n directives, written as a busy server would: 16 workers append, claim
// and ack one at a time, and share commits as they happen to meet. No row may write to it.
func (b *bench) history(n int) (*site, error) {
	return b.keepStore(fmt.Sprint("history-", n), "", func(s *site) error {
		server, err := store.Open(s.dir, store.Options{LongLived: true})
		if err != nil {
			return err
		}
		s.ops = service.New(server)
		// The live heap is tiny, so by default the collector would run all the time.
		defer debug.SetGCPercent(debug.SetGCPercent(1000))
		return share(workers, n, func(i int) error {
			o := ordinary(i)
			signed, err := s.sign(o)
			if err != nil {
				return err
			}
			if err := b.ctx.Err(); err != nil {
				return err
			}
			return cycle(b.ctx, s.ops, s.ops, o.tenant, signed)
		})
	})
}

// freshHistory returns a copy of a history that lasts for this row.
func (b *bench) freshHistory(n int) (*site, error) {
	s, err := b.history(n)
	if err != nil {
		return nil, err
	}
	return s.throwaway()
}

// small returns a small store to write to.
func (b *bench) small() (*site, error) { return b.freshHistory(smallSize) }

// large returns the large store to write to. Copying it takes too long to do for each row, so it
// is kept with the few thousand directives that a run adds.
func (b *bench) large() (*site, error) {
	n := b.scaled(largeSize)
	history, err := b.history(n)
	if err != nil {
		return nil, err
	}
	dir, err := b.keep(filepath.Base(history.dir)+"-used", func(dir string) error {
		_, err := history.copyTo(dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b.openWarm(dir, "")
}

// smallAndLarge returns both stores to write to.
func (b *bench) smallAndLarge() (small, large *site, err error) {
	if small, err = b.small(); err == nil {
		large, err = b.large()
	}
	return small, large, err
}

func (b *bench) scratchName() string { return filepath.Join(b.scratch, unique()) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func emptyFolder(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}
