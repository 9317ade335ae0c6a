package chain

import (
	"bufio"
	"bytes"
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// A Body is a record's content, known to be a JSON object in RFC 8785 form. Making one is the
// costly part of writing, and can be done before the log is opened.
type Body struct {
	kind string
	data []byte
	by   string
	room []byte // if set, data is within it, after headRoom bytes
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

// headRoom is the most that a line has before its body.
const headRoom = len(openAt) + len("9007199254740991") + len(openBody)

// WithRoom returns a copy of the body around which [Commit.Add] can build its line, so that a large commit
// does not hold its bytes twice. The copy may be in only one record at a time.
func (b Body) WithRoom() Body {
	b.room = append(make([]byte, headRoom, len(b.data)+usualFrame), b.data...)
	b.data = slices.Clip(b.room[headRoom:])
	return b
}

// lineBuffer returns an empty buffer for the line of a record that is written at the given time.
func (b Body) lineBuffer(at int64) []byte {
	if b.room == nil {
		return make([]byte, 0, len(b.data)+usualFrame)
	}
	var digits [20]byte
	start := headRoom - len(openAt) - len(strconv.AppendInt(digits[:0], at, 10)) - len(openBody)
	return b.room[start:start]
}

// Bytes returns the body's JSON, which the caller must not change.
func (b Body) Bytes() []byte { return b.data }

// A Commit is records in memory, linked to a tip and to each other, that one seal will cover.
type Commit struct {
	from    Tip
	entries []Entry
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

// Grow makes room for so many more records, which spares a large commit being copied as it grows.
// The second argument, their size, is not needed: each line has memory of its own.
func (c *Commit) Grow(records, _ int) { c.entries = slices.Grow(c.entries, records) }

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
	e.setLine(e.appendUnsealed(body.lineBuffer(at)))
	if len(e.Line)+sigTail > MaxLine {
		return errLongLine
	}
	c.entries = append(c.entries, e)
	return nil
}

func (e *Entry) setLine(line []byte) { e.Line, e.Hash = slices.Clip(line), Sum(line) }

// Undo drops all but the first n records of a commit that is not yet sealed.
func (c *Commit) Undo(n int) { c.entries = slices.Delete(c.entries, n, len(c.entries)) }

func (c *Commit) sealed() bool { return len(c.entries) > 0 && c.entries[len(c.entries)-1].Sig != nil }

// Seal is [Commit.Sign], and returns the commit's lines.
func (c *Commit) Seal(key crypto.Signer) ([]byte, error) {
	if err := c.Sign(key); err != nil {
		return nil, err
	}
	return c.Bytes(), nil
}

// Sign seals the last record. The key is an [ed25519.PrivateKey], or any other signer with an Ed25519
// key. If that fails to sign, the commit is as it was.
func (c *Commit) Sign(key crypto.Signer) error {
	if len(c.entries) == 0 || c.sealed() {
		return errors.New("the commit is empty, or sealed already")
	}
	last := &c.entries[len(c.entries)-1]
	if !last.Sealer.Equal(sig.Public(key)) {
		return faultf(0, "the chain's log key is %s, but the key at hand is %s",
			sig.KeyID(last.Sealer), sig.KeyID(sig.Public(key)))
	}
	signature, err := sig.SignWith(key, last.Line)
	if err != nil {
		return err
	}
	last.Sig = signature
	line := append(make([]byte, 0, len(last.Line)+sigTail), last.Line[:len(last.Line)-len("}")]...)
	line = base64.StdEncoding.AppendEncode(append(line, openSig...), signature)
	last.setLine(append(line, `"}`...))
	return nil
}

func (c *Commit) size() int64 { return c.Tip().Size - c.from.Size }

// Bytes returns a copy of the commit's lines.
func (c *Commit) Bytes() []byte {
	lines := bytes.NewBuffer(make([]byte, 0, c.size()))
	_ = c.writeLines(lines) // A buffer takes all.
	return lines.Bytes()
}

// maxWrite is how much of a commit is joined for one write.
const maxWrite = 1 << 20

func (c *Commit) writeLines(w io.Writer) error {
	joined := bufio.NewWriterSize(w, int(min(c.size(), maxWrite)))
	for i := range c.entries {
		// The writer keeps its first error for Flush.
		_, _ = joined.Write(c.entries[i].Line)
		_ = joined.WriteByte('\n')
	}
	return joined.Flush()
}
