package store

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
)

// A World is a clock and a source of chance. The zero World is the real one, and only a store that
// says in record 0 that it is for tests ever has another.
type World struct {
	now  time.Time
	seed string
}

// NewWorld returns the world of a store.
func NewWorld(test bool, options Options) (World, error) {
	if !test {
		return World{}, nil
	}
	w := World{seed: options.Seed}
	if options.Now != "" {
		var err error
		if w.now, err = time.Parse(time.RFC3339, options.Now); err != nil || w.now.UnixMilli() <= 0 {
			return w, fault.Errorf(fault.OutOfRange, "IRIN_NOW is %+.80q, but must be a time after 1970 such as 2027-01-02T09:00:00Z", options.Now)
		}
	}
	return w, nil
}

// Now returns the time.
func (w World) Now() time.Time {
	if w.now.IsZero() {
		return time.Now()
	}
	return w.now
}

// Seeded reports whether [World.Random] repeats.
func (w World) Seeded() bool { return w.seed != "" }

// Random returns 32 random bytes. In a seeded world they follow from the seed and the purpose,
// which must therefore differ from one use to the next.
func (w World) Random(purpose ...any) []byte {
	if w.Seeded() {
		return Derive([]byte(w.seed), purpose...)
	}
	data := make([]byte, sha256.Size)
	_, _ = rand.Read(data) // never fails
	return data
}

// NewKey returns a new private key.
func (w World) NewKey(purpose ...any) ed25519.PrivateKey {
	return sig.NewKey(w.Random(append(purpose, "key")...))
}

// Derive returns 32 bytes that only the holder of secret can work out.
func Derive(secret []byte, purpose ...any) []byte {
	// HMAC would replace so long a key by its SHA-256, and that of a token is on the chain.
	if len(secret) > sha256.BlockSize {
		secret = Derive([]byte("irin long secret"), hex.EncodeToString(secret))
	}
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintln(mac, purpose...)
	return mac.Sum(nil)
}
