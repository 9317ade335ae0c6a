package chain

import (
	"crypto/ed25519"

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
