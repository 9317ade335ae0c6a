// Package sig is Ed25519 under the rule of crypto/ed25519, with small-order keys refused.
//
// It runs on curve25519-voi, which starts and verifies faster than the standard library; the
// tests hold it to the standard library's answers. Nothing is verified in batches, because batch
// verification accepts signatures that the standard library refuses.
package sig

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/oasisprotocol/curve25519-voi/curve"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

var rule = &voi.Options{Verify: &voi.VerifyOptions{
	AllowSmallOrderR:   true,
	AllowNonCanonicalA: true,
	CofactorlessVerify: true,
}}

// NewKey returns the private key for a 32-byte seed.
func NewKey(seed []byte) ed25519.PrivateKey {
	return ed25519.PrivateKey(voi.NewKeyFromSeed(seed))
}

// Public returns the public half of key, or nil if it is not an Ed25519 key.
func Public(key crypto.Signer) ed25519.PublicKey {
	switch key := key.(type) {
	case nil:
		return nil
	case ed25519.PrivateKey:
		return ed25519.PublicKey(key[ed25519.SeedSize:])
	}
	public, _ := key.Public().(ed25519.PublicKey)
	return public
}

// Sign signs message.
func Sign(key ed25519.PrivateKey, message []byte) []byte {
	return voi.Sign(voi.PrivateKey(key), message)
}

// SignWith is [Sign] for a key that may be kept elsewhere. What comes back from there is verified.
func SignWith(key crypto.Signer, message []byte) ([]byte, error) {
	if private, ok := key.(ed25519.PrivateKey); ok {
		return Sign(private, message), nil
	}
	public := Public(key)
	if public == nil {
		return nil, errors.New("the signer is not an Ed25519 key")
	}
	signature, err := key.Sign(rand.Reader, message, crypto.Hash(0))
	if err != nil {
		return nil, err
	}
	if !Verify(public, message, signature) {
		return nil, fmt.Errorf("the holder of %s gave a signature that does not verify", KeyID(public))
	}
	return signature, nil
}

// Verify reports whether signature is key's signature of message.
func Verify(key ed25519.PublicKey, message, signature []byte) bool {
	expanded, err := expand(key)
	return err == nil && voi.VerifyExpandedWithOptions(expanded, message, signature, rule)
}

// A chain has few keys and many signatures, so each key's tables are worked out once.
var (
	expandedKeys  sync.Map
	expandedCount atomic.Int32
)

const maxExpandedKeys = 1024

func expand(key ed25519.PublicKey) (*voi.ExpandedPublicKey, error) {
	cached, _ := expandedKeys.Load(string(key))
	if expanded, ok := cached.(*voi.ExpandedPublicKey); ok {
		return expanded, nil
	}
	expanded, err := voi.NewExpandedPublicKey(voi.PublicKey(key))
	if err == nil && expandedCount.Load() < maxExpandedKeys {
		expandedCount.Add(1)
		expandedKeys.Store(string(key), expanded)
	}
	return expanded, err
}

// CheckKey refuses bytes that are no public key, or are one for which anybody can sign.
func CheckKey(key []byte) error {
	compressed, err := curve.NewCompressedEdwardsYFromBytes(key)
	if err != nil {
		return fmt.Errorf("an Ed25519 public key has %d bytes, not %d", ed25519.PublicKeySize, len(key))
	}
	point, err := curve.NewEdwardsPoint().SetCompressedY(compressed)
	if err != nil || !compressed.IsCanonicalVartime() {
		return errors.New("the bytes are not an Ed25519 public key")
	}
	if point.IsSmallOrder() {
		return errors.New("the key has small order, so anybody can sign for it")
	}
	return nil
}

// KeyID returns the name of a key: "irin-v1-" and the first 16 hex digits of its SHA-256.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "irin-v1-" + hex.EncodeToString(sum[:8])
}

// DecodeBase64 decodes exactly size bytes from their one padded base64 spelling.
func DecodeBase64(text string, size int) ([]byte, bool) {
	// The length rules out line breaks, which even a strict decoder skips.
	if len(text) != base64.StdEncoding.EncodedLen(size) {
		return nil, false
	}
	data, err := strictBase64.DecodeString(text)
	return data, err == nil && len(data) == size
}

var strictBase64 = base64.StdEncoding.Strict()
