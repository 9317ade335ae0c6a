package main

import (
	"fmt"
	"time"
)

func receiptRow(b *bench) error {
	s, err := b.large()
	if err != nil {
		return err
	}
	// The first receipt builds the tree, and is not timed. An early record has the longest proof.
	receipt, _, err := output(s.irin("chain", "prove", oldest()))
	if err != nil {
		return err
	}
	took, err := interleave(32, s.side("chain", "prove", oldest()))
	if err != nil {
		return err
	}
	work := fmt.Sprintf("receipt at %s directives", count(b.scaled(largeSize)))
	b.under(work+", size", size(len(receipt)), size(100e3))
	b.under(work+", time", elapsed(took[0].mean()), elapsed(50*time.Millisecond))
	return nil
}
