// Package clockrand gives a store its time and its random bytes. They are the real ones, except in a
// test store, where IRIN_NOW and IRIN_SEED make every run write the same chain.
package clockrand

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
)

// A Source is a clock and a random generator. The zero Source is the real one.
type Source struct {
	now  time.Time
	seed string
}

// New returns the source for a store. If its first record says that it is a test store, now (RFC 3339)
// stops the clock and seed makes the random bytes repeat. Either may be empty.
func New(test bool, now, seed string) (Source, error) {
	if !test {
		return Source{}, nil
	}
	s := Source{seed: seed}
	if now != "" {
		var err error
		if s.now, err = time.Parse(time.RFC3339, now); err != nil || s.now.UnixMilli() <= 0 {
			return s, fault.Errorf(fault.OutOfRange, "IRIN_NOW is %+.80q, but must be a time after 1970 such as 2027-01-02T09:00:00Z", now)
		}
	}
	return s, nil
}

// Now returns the time.
func (s Source) Now() time.Time { return s.FixedOr(time.Now()) }

// FixedOr returns the time at which the clock is stopped, or t if it is not.
func (s Source) FixedOr(t time.Time) time.Time {
	if s.now.IsZero() {
		return t
	}
	return s.now
}

// Seeded reports whether [Source.Random] repeats.
func (s Source) Seeded() bool { return s.seed != "" }

// Random returns 32 random bytes. With a seed they follow from the seed and the purpose,
// which must therefore differ from one use to the next.
func (s Source) Random(purpose ...any) []byte {
	if s.Seeded() {
		return sig.Derive([]byte(s.seed), purpose...)
	}
	data := make([]byte, sha256.Size)
	_, _ = rand.Read(data) // never fails
	return data
}

// NewKey returns a new private key.
func (s Source) NewKey(purpose ...any) ed25519.PrivateKey {
	return sig.NewKey(s.Random(append(purpose, "key")...))
}
