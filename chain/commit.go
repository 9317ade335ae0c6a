package chain

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// A Body is a record's content, known to be a JSON object in RFC 8785 form. Making one is the
// costly part of writing, and can be done before the log is opened.
type Body struct {
	kind string
	data []byte
	by   string
}

// NewBody encodes v, by its json tags, as the body of a record of the given kind.
func NewBody(kind string, v any) (Body, error) {
	data, err := canon.MarshalRecord(v)
	return Body{kind: kind, data: data}, err
}

// RawBody is [NewBody] for JSON that is encoded already. The caller must not change data afterwards.
func RawBody(kind string, data []byte) (Body, error) {
	data, err := canon.Normalize(data)
	return Body{kind: kind, data: data}, err
}

// By returns the body with the author that its record is to name; see [Record].
func (b Body) By(author string) Body {
	b.by = author
	return b
}

// Bytes returns the body's JSON, which the caller must not change.
func (b Body) Bytes() []byte { return b.data }

// A Commit is records in memory, linked to a tip and to each other, that one seal will cover.
type Commit struct {
	from    Tip
	entries []Entry
	lines   []byte // the entries' lines, as they will be written
}

// NewCommit starts a commit that follows tip. [Log.Begin] does so for a log on disk.
func NewCommit(tip Tip) *Commit { return &Commit{from: tip} }

// Entries returns the records so far. The last one's Line and Hash change when it is sealed.
func (c *Commit) Entries() []Entry { return c.entries }

// Tip returns where the chain ends with the commit on it.
func (c *Commit) Tip() Tip {
	if len(c.entries) == 0 {
		return c.from
	}
	return c.entries[len(c.entries)-1].Tip()
}

// Grow makes room for so many more records, whose bodies have so many bytes in all. It spares a
// large commit being copied as it grows.
func (c *Commit) Grow(records, size int) {
	c.entries = slices.Grow(c.entries, records)
	c.lines = slices.Grow(c.lines, size+records*usualFrame+sigTail)
}

// Add appends a record, written at the given Unix millisecond.
func (c *Commit) Add(at int64, body Body) error {
	if n := len(c.entries); c.sealed() || n > 0 && c.entries[n-1].namesKey() {
		return errors.New("the commit can take no more records")
	}
	tip := c.Tip()
	e := Entry{Record: Record{At: at, Body: body.data, By: body.by, Kind: body.kind, Prev: tip.Hash, Seq: tip.Records}, Offset: tip.Size}
	if !isAuthor(e.By) {
		return fmt.Errorf("a record cannot name %+.80q as its author", e.By)
	}
	if !e.wellFormed() {
		return fmt.Errorf("a record needs a time after 1970, a kind of a-z . _ and an object; got %d, %q", at, body.kind)
	}
	var err error
	if e.Sealer, e.nextKey, err = e.Keys(tip.Key); err != nil {
		return err
	}
	lines := e.appendUnsealed(c.lines)
	if len(lines)-len(c.lines)+sigTail > MaxLine {
		return errLongLine
	}
	c.entries, c.lines = append(c.entries, e), lines
	c.endLine()
	return nil
}

// endLine gives the last entry its line, which is complete but for the LF.
func (c *Commit) endLine() {
	last := &c.entries[len(c.entries)-1]
	last.Line = slices.Clip(c.lines[last.Offset-c.from.Size:])
	last.Hash = Sum(last.Line)
	c.lines = append(c.lines, '\n')
}

// Undo drops all but the first n records of a commit that is not yet sealed.
func (c *Commit) Undo(n int) {
	c.entries = c.entries[:n]
	c.lines = c.lines[:c.Tip().Size-c.from.Size]
}

func (c *Commit) sealed() bool { return len(c.entries) > 0 && c.entries[len(c.entries)-1].Sig != nil }

// Seal signs the last record and returns the commit's lines. The key is an [ed25519.PrivateKey], or any
// other signer with an Ed25519 key. If that fails to sign, the commit is as it was.
func (c *Commit) Seal(key crypto.Signer) ([]byte, error) {
	if len(c.entries) == 0 || c.sealed() {
		return nil, errors.New("the commit is empty, or sealed already")
	}
	last := &c.entries[len(c.entries)-1]
	if !last.Sealer.Equal(sig.Public(key)) {
		return nil, faultf(0, "the chain's log key is %s, but the key at hand is %s",
			sig.KeyID(last.Sealer), sig.KeyID(sig.Public(key)))
	}
	signature, err := sig.SignWith(key, last.Line)
	if err != nil {
		return nil, err
	}
	last.Sig = signature
	c.lines = append(c.lines[:len(c.lines)-len("}\n")], openSig...)
	c.lines = append(base64.StdEncoding.AppendEncode(c.lines, last.Sig), `"}`...)
	c.endLine()
	return c.lines, nil
}
