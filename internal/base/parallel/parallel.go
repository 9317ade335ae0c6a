// Package parallel spreads work on a slice over all cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// stride is how many items a goroutine takes at a time. A slice no longer than this starts none.
const stride = 16

// Map returns f of each item, in order. If any fail, it returns the error of the earliest.
func Map[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	out := make([]Out, len(items))
	errs := make([]error, (len(items)+stride-1)/stride)
	var (
		next   atomic.Int64
		failed atomic.Bool
	)
	// Strides are taken in order and always finished, so the earliest failure is always found.
	work := func() {
		for !failed.Load() {
			n := int(next.Add(1)) - 1
			if n >= len(errs) {
				return
			}
			for i := n * stride; i < min((n+1)*stride, len(items)) && errs[n] == nil; i++ {
				out[i], errs[n] = f(items[i])
			}
			if errs[n] != nil {
				failed.Store(true)
			}
		}
	}
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(errs)) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// group is how many results [Each] works out at a time.
const group = 512

// Each calls use with f of each item in turn, and stops at the first error. It holds few results at a time.
func Each[In, Out any](items []In, f func(In) (Out, error), use func(i int, out Out) error) error {
	for start := 0; start < len(items); start += group {
		results, err := Map(items[start:min(start+group, len(items))], f)
		for i := 0; i < len(results) && err == nil; i++ {
			err = use(start+i, results[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
