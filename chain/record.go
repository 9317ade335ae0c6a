package chain

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// MaxLine is the most bytes that a line may have.
const MaxLine = 1 << 20

// A Record is the content of one line.
type Record struct {
	At   int64  // the writer's clock, in Unix milliseconds
	Body []byte // a JSON object in RFC 8785 form
	By   string // who made it, if it says: up to 255 visible ASCII characters, with no quote or backslash
	Kind string // 1 to 64 of a-z . _
	Prev Hash
	Seq  int64
	Sig  []byte // the seal, on the last record of a commit
}

// RFC 8785 sorts members and no author or kind needs escaping, so these are all that varies in a line.
const (
	openAt   = `{"at":`
	openBody = `,"body":`
	openBy   = `,"by":"`
	openKind = `,"kind":"`
	openPrev = `","prev":"`
	openSeq  = `","seq":`
	openSig  = `,"sig":"`
	sigText  = 88
	sigTail  = len(openSig) + sigText + len(`"}`)

	usualFrame = 192 // a little more than an unsealed line usually has around its body
)

// appendUnsealed appends the line without its seal, which is also the message that a seal signs.
func (r *Record) appendUnsealed(line []byte) []byte {
	line = strconv.AppendInt(append(line, openAt...), r.At, 10)
	line = append(append(line, openBody...), r.Body...)
	if r.By != "" {
		line = append(append(append(line, openBy...), r.By...), '"')
	}
	line = append(append(line, openKind...), r.Kind...)
	line = hex.AppendEncode(append(line, openPrev...), r.Prev[:])
	line = strconv.AppendInt(append(line, openSeq...), r.Seq, 10)
	return append(line, '}')
}

// Parse reads one line, given without its LF, and refuses any but the canonical spelling.
// The record's Body points into line.
func Parse(line []byte) (Record, error) {
	r, err := ParseFrame(line)
	if err == nil && !canon.Is(r.Body) {
		err = explain(line)
	}
	return r, err
}

// ParseFrame is [Parse] for a line that a hash or a seal vouches for. It reads everything around
// the body, from both ends, without looking inside it.
func ParseFrame(line []byte) (Record, error) {
	var r Record
	rest, ok := bytes.CutSuffix(line, []byte("}"))
	if at := len(line) - sigTail; ok && at > 0 && bytes.HasSuffix(rest, []byte(`"`)) {
		r.Sig, ok = sig.DecodeBase64(string(line[at+len(openSig):len(rest)-1]), ed25519.SignatureSize)
		rest, ok = line[:at], ok && bytes.HasPrefix(line[at:], []byte(openSig))
	}
	rest, seq, hasSeq := cutLast(rest, ':', openSeq)
	rest, prev, hasPrev := cutLast(rest, '"', openPrev)
	rest, kind, hasKind := cutLast(rest, '"', openKind)
	if quoted, hasBy := bytes.CutSuffix(rest, []byte(`"`)); hasBy { // a body ends in a brace
		var by []byte
		rest, by, hasBy = cutLast(quoted, '"', openBy)
		r.By, ok = string(by), ok && hasBy && len(by) > 0
	}
	rest, hasAt := bytes.CutPrefix(rest, []byte(openAt))
	at, body, hasBody := bytes.Cut(rest, []byte(openBody))
	r.At, r.Seq, r.Kind, r.Body = parseCount(at), parseCount(seq), string(kind), body
	if !ok || !hasSeq || !hasPrev || !hasKind || !hasAt || !hasBody || len(line) > MaxLine ||
		!r.wellFormed() || r.Prev.UnmarshalText(prev) != nil {
		return Record{}, explain(line)
	}
	return r, nil
}

// cutLast splits text at its last mark, which must be the end of opener.
func cutLast(text []byte, mark byte, opener string) (before, value []byte, ok bool) {
	at := bytes.LastIndexByte(text, mark) + 1
	before, ok = bytes.CutSuffix(text[:at], []byte(opener))
	return before, text[at:], ok
}

// parseCount returns the value of a canonical non-negative integer, or -1.
func parseCount(text []byte) int64 {
	n, err := strconv.ParseUint(string(text), 10, 53)
	if err != nil || text[0] == '0' && len(text) > 1 {
		return -1
	}
	return int64(n)
}

func (r *Record) wellFormed() bool {
	for _, c := range []byte(r.Kind) {
		if (c < 'a' || c > 'z') && c != '.' && c != '_' {
			return false
		}
	}
	return isAuthor(r.By) && r.Kind != "" && len(r.Kind) <= 64 && r.Seq >= 0 && r.At >= 0 && r.At <= canon.MaxInt &&
		bytes.HasPrefix(r.Body, []byte("{"))
}

func isAuthor(by string) bool {
	for _, c := range []byte(by) {
		if c <= ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return len(by) <= 255
}

var errLongLine = errors.New("the line is longer than 1 MiB")

// explain names why a line is refused, with the accidents that befall text files first.
func explain(line []byte) error {
	switch {
	case bytes.HasPrefix(line, []byte("\xef\xbb\xbf")):
		return errors.New("the line begins with a byte order mark (BOM), as some editors add")
	case bytes.HasPrefix(line, []byte("\xff\xfe")), bytes.HasPrefix(line, []byte("\xfe\xff")):
		return errors.New("the file begins with a UTF-16 byte order mark (BOM), but a chain is UTF-8")
	case bytes.HasSuffix(line, []byte("\r")):
		return errors.New("the line ends in CRLF, not LF: Git or an editor converted the line ends")
	case len(line) > MaxLine:
		return errLongLine
	case len(bytes.TrimSpace(line)) == 0:
		return errors.New("the line is blank")
	case !jsontext.Value(line).IsValid():
		return errors.New("the line is not one valid JSON value")
	case !canon.Is(line):
		return errors.New("the line is not in RFC 8785 canonical form: it was reformatted or edited")
	}
	return errors.New("the line is not a record with a well-formed at, body, by, kind, prev, seq and sig")
}

// SealedBy reports whether the record has a seal, and key made it.
func (r *Record) SealedBy(key ed25519.PublicKey) bool {
	return r.Sig != nil && sig.Verify(key, r.appendUnsealed(make([]byte, 0, len(r.Body)+usualFrame)), r.Sig)
}
