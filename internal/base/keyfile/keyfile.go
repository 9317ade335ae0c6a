// Package keyfile reads and writes Ed25519 keys as openssl does: PKCS#8 and PKIX, in PEM. It also reads
// OpenSSH's public keys. Where a key must sign, [ReadSigner] takes a public one to mean that of ssh-agent.
//
// It uses encoding/asn1, because crypto/x509 links the network packages and computes the standard
// library's curve tables, which would add milliseconds to every command.
package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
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
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return f.private()
}

// ReadSigner returns the private key in a file, or for a file with a public key, that key in ssh-agent.
// It does not yet ask the agent: see [sshagent.Check].
func ReadSigner(path string) (crypto.Signer, error) {
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(f.text, []byte(privateType+"-----")) {
		private, err := f.private()
		if err != nil {
			return nil, err
		}
		return private, nil
	}
	public, err := f.public()
	if err != nil {
		return nil, err
	}
	return sshagent.New(public, sshagent.Attended), nil
}

// ParseSigner is [ReadSigner] for a key that a user named, perhaps by the text of its public half.
func ParseSigner(arg string) (crypto.Signer, error) {
	if !isInline(arg) {
		return ReadSigner(arg)
	}
	public, err := DecodePublic([]byte(arg))
	if err != nil {
		return nil, err
	}
	return sshagent.New(public, sshagent.Attended), nil
}

// ReadPublic reads a public key from a file: in PEM, as OpenSSH writes it, or as a verifier key.
func ReadPublic(path string) (ed25519.PublicKey, error) {
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return f.public()
}

// ParsePublic returns the key that a user named: in base64, as a verifier key, as OpenSSH's line, or by the path of a file.
func ParsePublic(arg string) (ed25519.PublicKey, error) {
	if isInline(arg) {
		return DecodePublic([]byte(arg))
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
	f, err := decode("the key", bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return f.public()
}

// isInline tells the text of a public key from a path. The base64 of every OpenSSH key begins with AAAA.
func isInline(arg string) bool {
	_, ok := decodeInline(arg)
	words := strings.Fields(arg)
	return ok || len(words) > 1 && strings.HasPrefix(words[1], "AAAA")
}

// decodeInline reads a key in base64, or a verifier key.
func decodeInline(word string) ([]byte, bool) {
	word = strings.TrimSpace(word)
	if key, ok := decodeVerifier(word); ok {
		return key, true
	}
	return sig.DecodeBase64(word, ed25519.PublicKeySize)
}

// decodeVerifier reads NAME+HASH+ and then, in base64, an algorithm byte and the key.
func decodeVerifier(word string) ([]byte, bool) {
	if parts := strings.SplitN(word, "+", 3); len(parts) == 3 && !strings.ContainsAny(word, "\r\n") {
		if key, ok := sig.DecodeBase64(parts[2], 1+ed25519.PublicKeySize); ok && key[0] == 1 {
			return key[1:], true
		}
	}
	return nil, false
}

func checked(name string, key []byte) (ed25519.PublicKey, error) {
	if err := sig.CheckKey(key); err != nil {
		return nil, refuse(ErrBadKey, "%s: %v", name, err)
	}
	return key, nil
}

// EncodePrivate returns a private key as PEM.
func EncodePrivate(key ed25519.PrivateKey) []byte {
	return encode(privateType, privateKey{Algorithm: algorithm{ed25519ID}, Key: der(key.Seed())})
}

// WriteSigner saves what [ReadSigner] reads, readable by its owner alone.
func WriteSigner(path string, key crypto.Signer) error {
	return durable.WriteFile(path, EncodeSigner(key), 0o600)
}

// EncodeSigner returns a private key as PEM, or for a key in ssh-agent, its public half.
func EncodeSigner(key crypto.Signer) []byte {
	if private, ok := key.(ed25519.PrivateKey); ok {
		return EncodePrivate(private)
	}
	return append([]byte("The other half of this key is in ssh-agent.\n"), EncodePublic(sig.Public(key))...)
}

// WritePublic saves a public key.
func WritePublic(path string, key ed25519.PublicKey) error {
	return durable.WriteFile(path, EncodePublic(key), 0o644)
}

// WritePair saves a key as base.pem and base.pub.
func WritePair(base string, key crypto.Signer) error {
	if err := WriteSigner(base+".pem", key); err != nil {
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
