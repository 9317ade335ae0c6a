package gitpatch

import (
	"bytes"
	"errors"
	"fmt"
)

// maxSearched bounds the bytes that are searched for the hunks of one file that have moved.
const maxSearched = 1 << 30

// ErrConflict says that a file is not what its entry changes.
var ErrConflict = errors.New("the file is not as the patch expects")

// A hunk replaces some lines.
type hunk struct {
	line          int // the number of lines before it
	before, after []byte
	atEnd         bool // no context follows the change, so it is at the end of the file
}

// Edit applies an entry's hunks to a text. A hunk that is not at its line number must be at just one other place.
func (e Entry) Edit(text []byte) ([]byte, error) {
	var out []byte
	line, searched := 0, 0 // line is where the rest of text starts, by the patch's count
	for len(e.body) > 0 {
		h, err := e.hunk()
		if err != nil {
			return nil, err
		}
		at := skipLines(text, h.line-line)
		if !h.isAt(text, at) {
			searched += len(text)
			if at = h.find(text); at < 0 || searched > maxSearched {
				return nil, ErrConflict
			}
		}
		out = append(append(out, text[:at]...), h.after...)
		text, line = text[at+len(h.before):], h.line+bytes.Count(h.before, []byte("\n"))
	}
	return append(out, text...), nil
}

func skipLines(text []byte, n int) (offset int) {
	for line := range bytes.Lines(text) {
		if n--; n < 0 {
			break
		}
		offset += len(line)
	}
	return offset
}

func (h hunk) isAt(text []byte, at int) bool {
	return (at == 0 || h.line > 0 && text[at-1] == '\n') &&
		bytes.HasPrefix(text[at:], h.before) && (!h.atEnd || at+len(h.before) == len(text))
}

// find returns the only place of a hunk in a text, or -1.
func (h hunk) find(text []byte) int {
	at := bytes.Index(text, h.before)
	if at < 0 || len(h.before) == 0 || bytes.Contains(text[at+1:], h.before) || !h.isAt(text, at) {
		return -1
	}
	return at
}

// hunk takes the entry's next hunk.
func (e *Entry) hunk() (h hunk, err error) {
	var oldLines, newStart, newLines int
	header, _ := e.line("@@ ")
	if _, err := fmt.Sscanf(header, "-%d,%d +%d,%d @@", &h.line, &oldLines, &newStart, &newLines); err != nil {
		return h, errMalformed
	}
	h.line = max(0, h.line-1)
	for oldLines > 0 || newLines > 0 {
		end := bytes.IndexByte(e.body, '\n')
		if end < 1 {
			return h, errMalformed
		}
		sign, line := e.body[0], e.body[1:end+1]
		e.body = e.body[end+1:]
		if _, unended := e.line(`\ `); unended {
			line = line[:len(line)-1]
		}
		if sign != '+' {
			h.before, oldLines = append(h.before, line...), oldLines-1
		}
		if sign != '-' {
			h.after, newLines = append(h.after, line...), newLines-1
		}
		if h.atEnd = sign != ' '; h.atEnd && sign != '+' && sign != '-' || oldLines < 0 || newLines < 0 {
			return h, errMalformed
		}
	}
	return h, nil
}
