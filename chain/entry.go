package chain

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// A Tip is the end of a chain, or of a first part of it. The zero Tip is the start of the file.
type Tip struct {
	Records int64
	Size    int64             // in bytes
	Hash    Hash              // of the last line
	Key     ed25519.PublicKey // seals the next commit
}

// An Entry is a record in its place.
type Entry struct {
	Record
	Line   []byte // without its LF
	Offset int64
	Hash   Hash
	Sealer ed25519.PublicKey // the log key of its commit

	nextKey ed25519.PublicKey
}

// Tip returns the end of the chain that stops with e.
func (e *Entry) Tip() Tip {
	return Tip{Records: e.Seq + 1, Size: e.Offset + int64(len(e.Line)) + 1, Hash: e.Hash, Key: e.nextKey}
}

// CheckSeal returns an [*Error] unless e is sealed by the log key.
func (e *Entry) CheckSeal() error {
	switch {
	case e.Sig == nil:
		return faultf(e.Seq+1, "the commit ends without a seal")
	case !e.SealedBy(e.Sealer):
		return faultf(e.Seq+1, "the seal is not a signature of this line by the log key %s", sig.KeyID(e.Sealer))
	}
	return nil
}

// A Hash is a SHA-256. Its text is 64 lower-case hex digits.
type Hash [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	if !canon.DecodeHex(h[:], text) {
		return errors.New("a hash is 64 lower-case hex digits")
	}
	return nil
}

// An Error says that a chain does not verify, and where. Failures of the machine are never one.
type Error struct {
	Line int64 // the first bad line, from 1; 0 if the fault is in no one line
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func faultf(line int64, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}
