package sig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Derive returns 32 bytes that only the holder of secret can compute. Each purpose gives other bytes.
func Derive(secret []byte, purpose ...any) []byte {
	// HMAC replaces a key this long by its SHA-256. The chain publishes the SHA-256 of every token, so
	// anyone could then compute the result.
	if len(secret) > sha256.BlockSize {
		secret = Derive([]byte("irin long secret"), hex.EncodeToString(secret))
	}
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintln(mac, purpose...)
	return mac.Sum(nil)
}
