package main

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
)

// A batch is a file of signed directives, and the empty store that they are for.
type batch struct {
	empty  *site
	file   string
	signed [][]byte
}

// newBatch signs as many directives as a batch may hold, each padded to nearly so many bytes.
func (b *bench) newBatch(bytesEach int) (*batch, error) {
	s, err := b.create(b.scratchName(), "")
	if err != nil {
		return nil, err
	}
	longest, err := s.sign(ordinary(len(tenants) - 1))
	if err != nil {
		return nil, err
	}
	signed, err := s.signAll(0, min(b.scaled(fence.MaxBatchItems), fence.MaxBatchItems), func(i int) order {
		o := ordinary(i)
		o.padding = max(0, bytesEach-len(longest)-len("\n"))
		return o
	})
	if err != nil {
		return nil, err
	}
	file := b.scratchName()
	return &batch{s, file, signed}, os.WriteFile(file, bytes.Join(signed, []byte("\n")), 0o600)
}

func appendRow(b *bench) error {
	batch, err := b.newBatch(0)
	if err != nil {
		return err
	}
	irin := func() (time.Duration, error) {
		s, err := batch.empty.throwaway()
		if err != nil {
			return 0, err
		}
		return execute(s.irin("chain", "append", batch.file))
	}
	// Which batch size suits Tessera depends on the disk, so it gets the better of two.
	n := len(batch.signed)
	took, err := interleave(3, irin, b.tesseraAppend(batch.signed, 256), b.tesseraAppend(batch.signed, 1024), signatures(n, batch.signed[0]))
	if err != nil {
		return err
	}
	ours, tessera := rate(n, took[0].median()), rate(n, min(took[1].median(), took[2].median()))
	b.versus(fmt.Sprintf("chain append, %s directives", count(n)), ours, "its signatures alone", rate(n, took[3].median()), atLeast(0.6))
	b.against("  the same", ours, "Tessera", tessera)
	b.notef("append: a directive is %d bytes with its signature; Tessera did %s in batches of 256, and %s in batches of 1,024",
		len(batch.signed[0]), rate(n, took[1].median()).text, rate(n, took[2].median()).text)
	return nil
}

// lockRow appends a batch that is at the limits of both items and bytes, while another user keeps
// asking for the lock. That user's longest wait is the longest holding, to about a millisecond.
func lockRow(b *bench) error {
	const bytesEach = fence.MaxBatchBytes / fence.MaxBatchItems
	batch, err := b.newBatch(bytesEach)
	if err != nil {
		return err
	}
	s := batch.empty
	settle()
	var peak int
	_, held, err := beside(func() (took time.Duration, err error) {
		took, peak, err = s.peakMemory("chain", "append", batch.file)
		return took, err
	}, time.Millisecond, func() (time.Duration, error) {
		return timed(func() error {
			lock, err := chain.Acquire(s.dir)
			if err != nil {
				return err
			}
			return lock.Release()
		})
	})
	if err != nil {
		return err
	}
	n := len(batch.signed)
	b.under(fmt.Sprintf("lock held by a batch of %s in %s", count(n), size(n*bytesEach).text), elapsed(held), elapsed(2*time.Second))
	b.versus("  its peak memory", size(peak), "in the batch", size(n*bytesEach), atMost(2))
	return nil
}
