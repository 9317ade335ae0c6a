package main

import (
	"bytes"
	"fmt"
	"time"
)

// A census is what a chain holds. Taking it also brings the file into the page cache for both sides.
type census struct{ records, commits, bytes int }

func takeCensus(chainFile string) (c census, err error) {
	err = readLines(chainFile, 1024, func(lines [][]byte) error {
		for _, line := range lines {
			c.records++
			c.bytes += len(line) + 1
			// A record ends in its seq, a number, unless a seal follows that.
			if bytes.HasSuffix(line, []byte(`"}`)) {
				c.commits++
			}
		}
		return nil
	})
	return c, err
}

func (b *bench) largeHistory() (*site, census, error) {
	s, err := b.history(b.scaled(largeSize))
	if err != nil {
		return nil, census{}, err
	}
	c, err := takeCensus(s.chainFile())
	return s, c, err
}

func verifyRow(b *bench) error {
	s, c, err := b.largeHistory()
	if err != nil {
		return err
	}
	var peak int
	irin := func() (took time.Duration, err error) {
		took, peak, err = s.peakMemory("chain", "verify")
		return took, err
	}
	plain := func() (time.Duration, error) {
		return timed(func() error { return plainVerify(b.ctx, s.chainFile(), s.store.Identity().Key) })
	}
	// At full size one round is over a minute, which evens out noise by itself.
	took, err := interleave(1, irin, plain, signatures(b.scaled(largeSize)+c.commits, make([]byte, c.bytes/c.records)))
	if err != nil {
		return err
	}
	b.versus(fmt.Sprintf("chain verify, %s directives acked", count(b.scaled(largeSize))),
		rate(c.records, took[0].median()), "plain loop", rate(c.records, took[1].median()), atLeast(2.3))
	b.floor("its signatures and seals", rate(c.records, took[2].median()), rate(c.records, took[1].median()))
	b.under("chain verify, peak memory", size(peak), size(256e6))
	b.notef("verify: rates are of records; the chain is %s, with %s records, %.1f to a commit",
		size(c.bytes).text, count(c.records), float64(c.records)/float64(c.commits))
	return nil
}

func quickRow(b *bench) error {
	s, c, err := b.largeHistory()
	if err != nil {
		return err
	}
	dir, err := b.keep(fmt.Sprint("tessera-", c.records), func(dir string) error { return b.tesseraCopy(dir, s.chainFile()) })
	if err != nil {
		return err
	}
	fsck := func() (time.Duration, error) { return timed(func() error { return b.tesseraFsck(dir) }) }
	took, err := interleave(3, s.side("chain", "verify", "--quick"), fsck)
	if err != nil {
		return err
	}
	b.versus(fmt.Sprintf("chain verify --quick, %s records", count(c.records)),
		rate(c.records, took[0].median()), "Tessera fsck", rate(c.records, took[1].median()), atLeast(2))
	return nil
}
