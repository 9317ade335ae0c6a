package main

import (
	"math"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// workers is how many clients a server has, and how many write the kept stores.
const workers = 16

// A side does its work once, and says how long the part that counts took.
type side func() (time.Duration, error)

type samples []time.Duration

func (s samples) mean() time.Duration {
	var sum time.Duration
	for _, d := range s {
		sum += d
	}
	return sum / time.Duration(len(s))
}

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// interleave lets the sides take turns, with another going first in each round.
func interleave(rounds int, sides ...side) ([]samples, error) {
	settle()
	took := make([]samples, len(sides))
	for round := range rounds {
		for turn := range sides {
			i := (round + turn) % len(sides)
			d, err := sides[i]()
			if err != nil {
				return nil, err
			}
			took[i] = append(took[i], d)
		}
	}
	return took, nil
}

// settle gets the setup's garbage and dirty pages out of the way of what is timed next.
func settle() {
	debug.FreeOSMemory()
	syscall.Sync()
}

func timed(f func() error) (time.Duration, error) {
	start := time.Now()
	err := f()
	return time.Since(start), err
}

// share calls f for each i below n, from so many goroutines, each of which takes every so-manyth.
func share(goroutines, n int, f func(i int) error) error {
	var group errgroup.Group
	for first := range goroutines {
		group.Go(func() error {
			for i := first; i < n; i += goroutines {
				if err := f(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// beside runs work, and calls other again and again until it ends. It returns how long work took,
// and the longest that other did.
func beside(work side, pause time.Duration, other side) (took, longest time.Duration, err error) {
	done := make(chan struct{})
	var group errgroup.Group
	group.Go(func() (err error) {
		defer close(done)
		took, err = work()
		return err
	})
	group.Go(func() error {
		for {
			d, err := other()
			if longest = max(longest, d); err != nil {
				return err
			}
			select {
			case <-done:
				return nil
			case <-time.After(pause):
			}
		}
	})
	err = group.Wait()
	return took, longest, err
}
