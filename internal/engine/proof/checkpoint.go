package proof

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// A Checkpoint is a log key's word on the whole chain at one length, as a signed note in the form
// of c2sp.org/tlog-checkpoint:
//
//	irin/23b59c930acea23e
//	8
//	51vTrXQFEivaypkQQJagqqHCgCROXYig1ob7rvpgyDs=
//
//	— irin/23b59c930acea23e <base64 of the key's hash and the signature>
type Checkpoint struct {
	Origin string
	Size   int64
	Root   tlog.Hash
	Note   []byte
}

// NewCheckpoint signs the chain as it stands in tx, whose tree [Grow] has finished.
func NewCheckpoint(tx *store.Tx, origin string, key ed25519.PrivateKey) (c Checkpoint, err error) {
	c = Checkpoint{Origin: origin, Size: tx.Tip().Records}
	if c.Root, err = tlog.TreeHash(c.Size, tree{tx}); err != nil {
		return c, err
	}
	verifier, err := newNoteKey(origin, sig.Public(key))
	if err != nil {
		return c, err
	}
	verifier.private = key
	c.Note, err = note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root)}, verifier)
	return c, err
}

// ParseCheckpoint reads a checkpoint without believing it; see [Checkpoint.SignedBy]. Line ends and
// the space around a line are not signed, so they are read as editors, mail and terminals leave them.
func ParseCheckpoint(data []byte) (c Checkpoint, _ error) {
	if len(data) <= maxCheckpoint {
		c.Note = text.TrimLines(data)
	}
	_, err := note.Open(c.Note, nil)
	if unverified, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		if lines := strings.Split(unverified.Note.Text, "\n"); len(lines) >= 4 {
			c.Origin = lines[0]
			c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
			// No chain is longer than this, and tlog never returns from a proof in a tree of over 2^62.
			possible := c.Size > 0 && c.Size <= canon.MaxInt
			c.Root, err = tlog.ParseHash(lines[2])
			if err == nil && possible && strconv.FormatInt(c.Size, 10) == lines[1] {
				return c, nil
			}
		}
	}
	return c, fault.Errorf(fault.BadCheckpoint, "not a checkpoint: a signed note of an origin, a size and a root hash").
		WithHint("Give what `irin chain checkpoint` printed, in UTF-8 or with a byte order mark.")
}

// Limits on one checkpoint, and on a file of them.
const (
	maxCheckpoint  = 64 << 10
	maxCheckpoints = 16 << 20
)

// ReadCheckpoints reads one checkpoint or several in a row, as appending to a file leaves them.
func ReadCheckpoints(r io.Reader) (all []Checkpoint, err error) {
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), maxCheckpoints+1))
	if err != nil {
		return nil, err
	}
	long := len(data) > maxCheckpoints
	for data = text.TrimLines(data); len(all) == 0 || len(data) > 0; {
		end := noteEnd(data)
		if long && end == len(data) && len(all) > 0 {
			break // the limit may have cut it
		}
		c, err := ParseCheckpoint(data[:end])
		if err != nil && len(all) > 0 {
			err = fmt.Errorf("after checkpoint %d: %w", len(all), err)
		}
		if err != nil {
			return nil, err
		}
		all, data = append(all, c), bytes.TrimLeft(data[end:], "\n")
	}
	if long {
		return nil, fault.Errorf(fault.TooLarge, "the checkpoints are over the limit of 16 MiB").WithHint("Split the file.")
	}
	return all, nil
}

// noteEnd returns where the first note ends, which is after its last line of signature.
func noteEnd(data []byte) (end int) {
	signed := false
	for line := range bytes.Lines(data) {
		signature := bytes.HasPrefix(line, []byte("— "))
		if signed && !signature {
			break
		}
		signed, end = signature, end+len(line)
	}
	return end
}

// SignedBy reports whether one of the keys signed the checkpoint. It is an error if one of them is
// said to have, and did not.
func (c Checkpoint) SignedBy(keys ...ed25519.PublicKey) (bool, error) {
	var verifiers []note.Verifier
	for _, key := range keys {
		if verifier, err := newNoteKey(c.Origin, key); err == nil {
			verifiers = append(verifiers, verifier)
		}
	}
	_, err := note.Open(c.Note, note.VerifierList(verifiers...))
	if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); err == nil || unknown {
		return !unknown, nil
	}
	return false, fault.Errorf(fault.BadSignature, "the checkpoint's signature does not verify: it was edited").
		WithHint("Get the checkpoint again from where it was kept.")
}

// VerifierKey returns a log key as [note.NewVerifier] takes it.
func VerifierKey(origin string, key ed25519.PublicKey) (string, error) {
	return note.NewEd25519VerifierKey(origin, key)
}

// A noteKey has the note package's name and hash for a key, and irin's one signature rule.
type noteKey struct {
	note.Verifier
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func newNoteKey(origin string, key ed25519.PublicKey) (*noteKey, error) {
	vkey, err := VerifierKey(origin, key)
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewVerifier(vkey)
	return &noteKey{Verifier: verifier, public: key}, err
}

func (k *noteKey) Sign(message []byte) ([]byte, error) { return sig.Sign(k.private, message), nil }

func (k *noteKey) Verify(message, signature []byte) bool {
	return sig.Verify(k.public, message, signature)
}
