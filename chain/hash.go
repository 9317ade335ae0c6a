package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// A Hash is a SHA-256. Its text is 64 lower-case hex digits.
type Hash [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	var again [2 * sha256.Size]byte
	if len(text) != len(again) {
		return errNotHash
	}
	if _, err := hex.Decode(h[:], text); err != nil {
		return errNotHash
	}
	if hex.Encode(again[:], h[:]); !bytes.Equal(again[:], text) {
		return errNotHash
	}
	return nil
}

var errNotHash = errors.New("a hash is 64 lower-case hex digits")
