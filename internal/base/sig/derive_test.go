package sig

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The chain publishes the hash of every token, and handles are derived from tokens.
func TestDeriveNeedsTheSecretAndNotItsHash(t *testing.T) {
	for _, size := range []int{32, sha256.BlockSize, sha256.BlockSize + 1, len("irin_") + 64, 128} {
		secret := []byte(strings.Repeat("s", size))
		hash := sha256.Sum256(secret)
		assert.NotEqual(t, Derive(secret, "handle"), Derive(hash[:], "handle"), "a secret of %d bytes", size)
	}
}
