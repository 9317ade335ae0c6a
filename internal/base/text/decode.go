package text

import (
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Decode reads a file that a person saved as UTF-8. A byte order mark is dropped, and one of UTF-16
// is obeyed. Nothing is repaired: what is broken comes out as invalid UTF-8, for the reader to judge.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, new(decoder)) }

// A decoder stands in for unicode.BOMOverride, which turns broken UTF-16 into U+FFFD and so would
// get text signed that nobody wrote.
type decoder struct {
	begun bool
	order binary.ByteOrder // nil for UTF-8
}

func (d *decoder) Reset() { *d = decoder{} }

func (d *decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if !d.begun {
		if len(src) < len(markUTF8) && !atEOF {
			return 0, 0, transform.ErrShortSrc
		}
		d.begun = true
		d.order, read = readMark(src)
	}
	if d.order == nil {
		written, n, err := transform.Nop.Transform(dst, src[read:], atEOF)
		return written, read + n, err
	}
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		if len(src)-read < 4 && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		out, size := d.appendChar(dst[:written], src[read:])
		written, read = len(out), read+size
	}
	return written, read, nil
}

const markUTF8 = "\ufeff"

func readMark(start []byte) (order binary.ByteOrder, size int) {
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")):
		return binary.LittleEndian, 2
	case bytes.HasPrefix(start, []byte("\xfe\xff")):
		return binary.BigEndian, 2
	case bytes.HasPrefix(start, []byte(markUTF8)):
		return nil, len(markUTF8)
	}
	return nil, 0
}

// appendChar appends the first UTF-16 character of src as UTF-8, and says how many bytes it had.
func (d *decoder) appendChar(dst, src []byte) ([]byte, int) {
	const invalid = 0xff
	if len(src) < 2 {
		return append(dst, invalid), len(src)
	}
	unit := rune(d.order.Uint16(src))
	if !utf16.IsSurrogate(unit) {
		return utf8.AppendRune(dst, unit), 2
	}
	if len(src) >= 4 {
		if r := utf16.DecodeRune(unit, rune(d.order.Uint16(src[2:]))); r != utf8.RuneError {
			return utf8.AppendRune(dst, r), 4
		}
	}
	return append(dst, invalid), 2
}

// TrimLines returns text without the space around it and around each line, and with an LF after each.
// That undoes what mail, YAML and terminals do to a key, a signature or a checkpoint.
func TrimLines(text []byte) (trimmed []byte) {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	for line := range bytes.Lines(bytes.TrimSpace(text)) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}
