package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/irin/irin/internal/base/sig"
)

// A floor is a part of irin's work that no tuning of the rest could remove, timed as one more side.

var floorKey = sig.NewKey(make([]byte, ed25519.SeedSize))

// signatureCheck returns a function that checks the ith of some signatures on messages like this one.
func signatureCheck(message []byte) func(i int) error {
	// Many, since the work branches on a signature's bits, which a processor would learn.
	messages, values := make([][]byte, 4096), make([][]byte, 4096)
	for i := range messages {
		messages[i] = fmt.Appendf(nil, "%s%d", message, i)
		values[i] = sig.Sign(floorKey, messages[i])
	}
	return func(i int) error {
		if i %= len(messages); !sig.Verify(sig.Public(floorKey), messages[i], values[i]) {
			return errors.New("a sound signature was refused")
		}
		return nil
	}
}

// signatures checks n signatures of a message on all cores, as irin does, and does nothing else.
func signatures(n int, message []byte) side {
	check := signatureCheck(message)
	return func() (time.Duration, error) {
		return timed(func() error { return share(runtime.NumCPU(), n, check) })
	}
}
