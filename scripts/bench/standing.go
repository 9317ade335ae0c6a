package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/irin/irin/chain"
)

const (
	standingNews   = 1000
	standingRounds = 5
)

// standingRow shows an auditor the large history without its end, and then that end a step at a time.
func standingRow(b *bench) error {
	s, c, err := b.largeHistory()
	if err != nil {
		return err
	}
	whole, err := os.Open(s.chainFile())
	if err != nil {
		return err
	}
	defer whole.Close()
	shown, err := os.Create(b.scratchName())
	if err != nil {
		return err
	}
	defer shown.Close()
	lines := bufio.NewScanner(whole)
	lines.Buffer(nil, chain.MaxLine+1)
	show := func(records int) error {
		out := bufio.NewWriter(shown)
		for sealed := false; (records > 0 || !sealed) && lines.Scan(); records-- {
			sealed = bytes.HasSuffix(lines.Bytes(), []byte(`"}`))
			fmt.Fprintf(out, "%s\n", lines.Bytes())
		}
		return errors.Join(lines.Err(), out.Flush(), shown.Sync())
	}
	if err := show(c.records - (standingRounds+1)*standingNews); err != nil {
		return err
	}
	plain := []string{"chain", "verify", shown.Name(), "--key", filepath.Join(s.dir, "keys", "log.pub")}
	standing := append(slices.Clip(plain), "--state", b.scratchName())
	full, err := s.side(plain...)()
	if err != nil {
		return err
	}
	first, peak, err := s.peakMemory(standing...)
	if err != nil {
		return err
	}
	later, err := interleave(standingRounds, func() (time.Duration, error) {
		if err := show(standingNews); err != nil {
			return 0, err
		}
		return s.side(standing...)()
	})
	if err != nil {
		return err
	}
	directives := count(b.scaled(largeSize))
	b.versus(fmt.Sprintf("chain verify --state, %s new records after %s directives", count(standingNews), directives),
		elapsed(later[0].median()), "a full audit", elapsed(full), atMost(0.01))
	b.versus("chain verify --state, the first run", elapsed(first), "a full audit", elapsed(full), atMost(1.5))
	b.under("chain verify --state, peak memory", size(peak), size(256e6))
	return nil
}
