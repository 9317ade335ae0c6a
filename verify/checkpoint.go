package verify

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// A Checkpoint is the log key's signed summary of the whole chain at one length. It is a signed note
// in the form of c2sp.org/tlog-checkpoint:
//
//	irin/23b59c930acea23e
//	8
//	51vTrXQFEivaypkQQJagqqHCgCROXYig1ob7rvpgyDs=
//
//	— irin/23b59c930acea23e <base64 of the key's hash and the signature>
type Checkpoint struct {
	Origin string    // the log's name
	Size   int64     // how many records the chain had
	Root   tlog.Hash // of the RFC 6962 Merkle tree whose leaves are their lines, each without its LF
	Note   []byte    // all of the above as text, with the signatures
}

func (c *Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// Sign sets Note from the other fields. It is for the holder of the log key.
func (c *Checkpoint) Sign(key crypto.Signer) error {
	signer, err := newNoteKey(c.Origin, sig.Public(key))
	if err != nil {
		return err
	}
	signer.private = key
	c.Note, err = note.Sign(&note.Note{Text: c.text()}, signer)
	return err
}

// Verify checks that one of the keys signed the checkpoint, and ignores signatures by any others.
// To compare it with a chain, put it in [Options], which also finds the right key after a rotation.
func (c *Checkpoint) Verify(keys ...ed25519.PublicKey) error {
	var verifiers []note.Verifier
	for _, key := range keys {
		if verifier, err := newNoteKey(c.Origin, key); err == nil {
			verifiers = append(verifiers, verifier)
		}
	}
	signed, err := note.Open(c.Note, note.VerifierList(verifiers...))
	if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); unknown {
		return errorf(OtherLog, "the checkpoint is not signed by the key")
	}
	if err != nil || !strings.HasPrefix(signed.Text, c.text()) {
		return errorf(BadSignature, "the checkpoint's signature does not verify: it was edited")
	}
	return nil
}

// ParseCheckpoint reads a checkpoint but does not check its signature. It accepts the changes to line
// ends and indentation that editors, mail and terminals make.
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
	return c, errorf(BadCheckpoint, "not a checkpoint: a signed note of an origin, a size and a root hash")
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
			err = errorf(BadCheckpoint, "after checkpoint %d: %v", len(all), err)
		}
		if err != nil {
			return nil, err
		}
		all, data = append(all, c), bytes.TrimLeft(data[end:], "\n")
	}
	if long {
		return nil, errorf(TooLarge, "the checkpoints are over the limit of 16 MiB")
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

// A noteKey signs and verifies notes with package sig, so that irin has one rule for all signatures.
type noteKey struct {
	note.Verifier
	public  ed25519.PublicKey
	private crypto.Signer
}

func newNoteKey(origin string, key ed25519.PublicKey) (*noteKey, error) {
	vkey, err := note.NewEd25519VerifierKey(origin, key)
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewVerifier(vkey)
	return &noteKey{Verifier: verifier, public: key}, err
}

func (k *noteKey) Sign(message []byte) ([]byte, error) { return sig.SignWith(k.private, message) }

func (k *noteKey) Verify(message, signature []byte) bool {
	return sig.Verify(k.public, message, signature)
}

// A history collects what is needed to compare a chain with its checkpoints, as the lines stream by.
type history struct {
	logKeys  []ed25519.PublicKey
	roots    map[int64]tlog.Hash // of the Merkle tree, at each checkpoint's size
	largest  int64               // of those sizes
	whole    bool                // the root of the whole chain is wanted too
	subtrees [64]tlog.Hash       // the latest complete subtree at each level, which is all that a root needs
	leaves   *leaves             // nil unless they are kept for later audits
}

func newHistory(checkpoints []Checkpoint) *history {
	h := &history{roots: map[int64]tlog.Hash{}}
	for _, c := range checkpoints {
		h.roots[c.Size], h.largest = tlog.Hash{}, max(h.largest, c.Size)
	}
	return h
}

func (h *history) add(e *chain.Entry) error {
	if key := e.Tip().Key; len(h.logKeys) == 0 || !key.Equal(e.Sealer) {
		h.logKeys = append(h.logKeys, key)
	}
	if e.Seq >= h.largest && !h.whole {
		return nil
	}
	leaf := tlog.RecordHash(e.Line)
	if h.leaves != nil {
		h.leaves.add(e, leaf, h)
	}
	return h.addLeaf(e.Seq, leaf)
}

func (h *history) addLeaf(seq int64, hash tlog.Hash) (err error) {
	level := 0
	for ; seq>>level&1 == 1; level++ {
		hash = tlog.NodeHash(h.subtrees[level], hash)
	}
	h.subtrees[level] = hash
	if _, wanted := h.roots[seq+1]; wanted {
		h.roots[seq+1], err = tlog.TreeHash(seq+1, h)
	}
	return err
}

// ReadHashes implements [tlog.HashReader] for the root of the tree so far.
func (h *history) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, _ := tlog.SplitStoredHashIndex(index)
		hashes[i] = h.subtrees[level]
	}
	return hashes, nil
}

// check compares a checkpoint with a chain that is otherwise sound.
func (h *history) check(c Checkpoint, r *Report) error {
	err := c.Verify(h.logKeys...)
	unsigned := fault.Is(err, OtherLog)
	var failure *Error
	switch {
	case err != nil && !unsigned:
		return err
	case c.Origin != r.Origin:
		return errorf(OtherLog, "the checkpoint is of another log: its origin is %+.80q, and this chain's is %q", c.Origin, r.Origin)
	case unsigned && c.Size > r.Tip.Records:
		failure = errorf(OtherLog,
			"no log key of this chain signed the checkpoint: it is of another log, or the chain was cut back to before a change of key")
	case unsigned:
		failure = errorf(OtherLog, "the checkpoint is of another log: no log key of this chain signed it")
	case c.Size > r.Tip.Records:
		failure = errorf(ChainShorter, "the chain is shorter than its checkpoint: it has %d records, and once had %d", r.Tip.Records, c.Size)
	case c.Root != h.roots[c.Size]:
		failure = errorf(ChainRewritten, "the chain was rewritten: its first %d records are not those that the checkpoint signed", c.Size)
		failure.Checkpoint = &c
	default:
		return nil
	}
	for _, loss := range r.Losses {
		if loss.Line <= c.Size { // it stands in the place of a record that the checkpoint covers
			failure.Losses = append(failure.Losses, loss)
		}
	}
	const mostNamed = 3
	for _, loss := range failure.Losses[max(0, len(failure.Losses)-mostNamed):] {
		failure.Message += fmt.Sprintf("; line %d records a loss, at %s", loss.Line, text.Time(loss.AtMS))
	}
	return failure
}
