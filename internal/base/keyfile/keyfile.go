// Package keyfile reads and writes Ed25519 keys as openssl does: PKCS#8 and PKIX, in PEM.
//
// It uses encoding/asn1, because crypto/x509 links the network packages and computes the standard
// library's curve tables, which would add milliseconds to every command.
package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
)

// A file that was read and refused gives an error that is one of these.
var (
	ErrBadKey = errors.New("it is not the key that is needed")
	ErrUnsafe = errors.New("others can reach the private key")
)

type refusal struct {
	kind    error
	message string
}

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

// The structures of RFC 8410.
type (
	algorithm  struct{ ID asn1.ObjectIdentifier }
	privateKey struct {
		Version   int
		Algorithm algorithm
		Key       []byte
	}
	publicKey struct {
		Algorithm algorithm
		Key       asn1.BitString
	}
)

var ed25519ID = asn1.ObjectIdentifier{1, 3, 101, 112}

const (
	privateType = "PRIVATE KEY"
	publicType  = "PUBLIC KEY"
	maxFile     = 64 << 10
)

// ReadPrivate reads a private key, from a file that only its owner can read.
func ReadPrivate(path string) (ed25519.PrivateKey, error) {
	der, mode, err := readBlock(path, privateType)
	if err != nil {
		return nil, err
	}
	if mode.IsRegular() && mode.Perm()&0o077 != 0 {
		return nil, refuse(ErrUnsafe, "the private key %s has mode %04o, so others can reach it", path, mode.Perm())
	}
	var key privateKey
	var seed []byte
	if _, err = asn1.Unmarshal(der, &key); err == nil {
		_, err = asn1.Unmarshal(key.Key, &seed)
	}
	if err != nil || !key.Algorithm.ID.Equal(ed25519ID) || len(seed) != ed25519.SeedSize {
		return nil, refuse(ErrBadKey, "%s is not an Ed25519 private key", path)
	}
	return sig.NewKey(seed), nil
}

// ReadPublic reads a public key from a PEM file.
func ReadPublic(path string) (ed25519.PublicKey, error) {
	der, _, err := readBlock(path, publicType)
	if err != nil {
		return nil, err
	}
	return publicFromDER(path, der)
}

// ParsePublic returns the key that a user named: in base64, as a verifier key, or by the path of a PEM file.
func ParsePublic(arg string) (ed25519.PublicKey, error) {
	if key, ok := decodeInline(arg); ok {
		return checked("the key", key)
	}
	key, err := ReadPublic(arg)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(ErrBadKey, "%+.80q is neither a file nor 32 bytes in base64", arg)
	}
	return key, err
}

// DecodePublic is [ParsePublic] for a key's own text, and opens no file.
func DecodePublic(data []byte) (ed25519.PublicKey, error) {
	if key, ok := decodeInline(string(data)); ok {
		return checked("the key", key)
	}
	der, err := onlyBlock("the key", bytes.NewReader(data), publicType)
	if err != nil {
		return nil, err
	}
	return publicFromDER("the key", der)
}

// decodeInline reads a key in base64, or a verifier key: NAME+HASH+ and then, in base64, an algorithm byte and the key.
func decodeInline(word string) ([]byte, bool) {
	word = strings.TrimSpace(word)
	if parts := strings.SplitN(word, "+", 3); len(parts) == 3 {
		if key, ok := sig.DecodeBase64(parts[2], 1+ed25519.PublicKeySize); ok && key[0] == 1 {
			return key[1:], true
		}
	}
	return sig.DecodeBase64(word, ed25519.PublicKeySize)
}

func publicFromDER(name string, der []byte) (ed25519.PublicKey, error) {
	var key publicKey
	if _, err := asn1.Unmarshal(der, &key); err != nil || !key.Algorithm.ID.Equal(ed25519ID) {
		return nil, refuse(ErrBadKey, "%s is not an Ed25519 public key", name)
	}
	return checked(name, key.Key.Bytes)
}

func checked(name string, key []byte) (ed25519.PublicKey, error) {
	if err := sig.CheckKey(key); err != nil {
		return nil, refuse(ErrBadKey, "%s: %v", name, err)
	}
	return key, nil
}

func readBlock(path, blockType string) ([]byte, fs.FileMode, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	der, err := onlyBlock(path, file, blockType)
	return der, info.Mode(), err
}

// onlyBlock returns the one key of a type in a file, which may hold the other half of the pair too.
func onlyBlock(path string, r io.Reader, blockType string) (der []byte, err error) {
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, refuse(ErrBadKey, "%s is not a key's PEM file: it is over 64 KiB", path)
	}
	err = refuse(ErrBadKey, "%s is not a PEM file", path)
	for block, rest := pem.Decode(text.TrimLines(data)); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type != blockType:
			err = refuse(ErrBadKey, "%s holds a %+.40q where a %q is needed", path, block.Type, blockType)
		case der != nil && !bytes.Equal(der, block.Bytes):
			return nil, refuse(ErrBadKey, "%s holds more than one key, and each needs a file of its own", path)
		default:
			der = block.Bytes
		}
	}
	if der == nil {
		return nil, err
	}
	return der, nil
}

// WritePrivate saves a private key, readable by its owner alone.
func WritePrivate(path string, key ed25519.PrivateKey) error {
	return durable.WriteFile(path, EncodePrivate(key), 0o600)
}

// EncodePrivate returns a private key as PEM.
func EncodePrivate(key ed25519.PrivateKey) []byte {
	return encode(privateType, privateKey{Algorithm: algorithm{ed25519ID}, Key: der(key.Seed())})
}

// WritePublic saves a public key.
func WritePublic(path string, key ed25519.PublicKey) error {
	return durable.WriteFile(path, EncodePublic(key), 0o644)
}

// WritePair saves a key as base.pem and base.pub.
func WritePair(base string, key ed25519.PrivateKey) error {
	if err := WritePrivate(base+".pem", key); err != nil {
		return err
	}
	return WritePublic(base+".pub", sig.Public(key))
}

// EncodePublic returns a public key as PEM.
func EncodePublic(key ed25519.PublicKey) []byte {
	return encode(publicType, publicKey{algorithm{ed25519ID}, asn1.BitString{Bytes: key, BitLength: 8 * len(key)}})
}

func encode(blockType string, v any) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der(v)})
}

func der(v any) []byte {
	data, err := asn1.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("keyfile: %T does not encode: %v", v, err)) // only a wrong type fails
	}
	return data
}
