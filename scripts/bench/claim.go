package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/irin/irin/directive"
)

// processRounds is how often a short command is timed. Its mean counts, so that work which is done
// only now and then, such as writing the index, is paid for.
const processRounds = 1000

func claimRow(b *bench) error {
	return b.withClaims(processRounds, func(irin, sqlite side) error {
		version := func() (time.Duration, error) {
			_, took, err := output(b.command("irin", "version"))
			return took, err
		}
		took, err := interleave(processRounds, irin, sqlite, version)
		if err != nil {
			return err
		}
		b.versus(fmt.Sprintf("claim as a process, %s rows", count(b.scaled(largeSize))),
			elapsed(took[0].mean()), "sqlite3", elapsed(took[1].mean()), atMost(1))
		b.floor("irin version", elapsed(took[2].mean()), elapsed(took[1].mean()))
		b.notef("claim: means of %d; the medians are %s and %s", processRounds, elapsed(took[0].median()).text, elapsed(took[1].median()).text)
		return nil
	})
}

func loopsRow(b *bench) error {
	const loops, rounds, perRound = 8, 3, 800
	// Starting a process holds up one of Go's threads, so with fewer the loops would wait for each other here.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2 * loops))
	return b.withClaims(rounds*perRound, func(irin, sqlite side) error {
		var ours, theirs samples
		looped := func(one side, all *samples) side {
			return func() (time.Duration, error) {
				took := make(samples, perRound)
				err := share(loops, perRound, func(i int) (err error) {
					took[i], err = one()
					return err
				})
				*all = append(*all, took...)
				return 0, err
			}
		}
		if _, err := interleave(rounds, looped(irin, &ours), looped(sqlite, &theirs)); err != nil {
			return err
		}
		b.versus("claim from 8 loops, p99", elapsed(ours.quantile(0.99)), "sqlite3", elapsed(theirs.quantile(0.99)), atMost(1.0/3))
		b.notef("loops: %s claims each; the means are %s and %s", count(len(ours)), elapsed(ours.mean()).text, elapsed(theirs.mean()).text)
		return nil
	})
}

// withClaims stages n rows behind the finished ones, for irin and for sqlite3.
func (b *bench) withClaims(n int, measure func(irin, sqlite side) error) error {
	s, err := b.large()
	if err != nil {
		return err
	}
	payload, err := s.sign(ordinary(0))
	if err != nil {
		return err
	}
	peer, err := b.sqliteOutbox(b.scaled(largeSize), payload)
	if err != nil {
		return err
	}
	sqlite, err := peer.claims(n)
	if err != nil {
		return err
	}
	topic := unique()
	ids, err := s.stage(n, inTopic(topic, 0))
	if err != nil {
		return err
	}
	defer s.retire(ids)
	return measure(func() (time.Duration, error) { return claimOne(s.irin("claim", "--json", "--topic", topic)) }, sqlite)
}

// claimOne times a process that must print a directive.
func claimOne(cmd *exec.Cmd) (time.Duration, error) {
	out, took, err := output(cmd)
	if err == nil && !bytes.Contains(out, []byte(directive.Schema)) {
		err = fmt.Errorf("%s claimed nothing", cmd.Path)
	}
	return took, err
}
