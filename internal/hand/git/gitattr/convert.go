package gitattr

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// A Conversion is what git does to a file as it reads it from the work tree, and undoes as it writes it.
// The zero value does nothing.
type Conversion struct {
	filter   bool
	encoding string // in capitals, with no dash after UTF
	eol      eol
	ident    bool
}

// An eol says when git turns CRLF into LF.
type eol int

const (
	eolNever eol = iota
	eolIfText
	eolAlways
)

// Rewrites reports whether it changes more than the ends of lines.
func (c Conversion) Rewrites() bool { return c.filter || c.encoding != "" || c.ident }

// Clean returns a file as git reads it, apart from the ends of its lines. It is not ok if that takes a
// filter or iconv, or if git would not write the same encoding back.
func (c Conversion) Clean(content []byte) (clean []byte, ok bool) {
	if c.filter {
		return nil, false
	}
	if c.encoding != "" && len(content) > 0 {
		order, mark := c.utf16()
		if order == nil {
			return nil, false
		}
		var units []uint16
		for i := 2 * len(mark); i+1 < len(content); i += 2 {
			units = append(units, order.Uint16(content[i:]))
		}
		text := []byte(string(utf16.Decode(units)))
		// Git refuses a mark where the encoding's name has none.
		if !bytes.Equal(c.encode(text), content) || bytes.HasPrefix(text, []byte("\ufeff")) || bytes.HasPrefix(text, []byte("\ufffe")) {
			return nil, false
		}
		content = text
	}
	if c.ident {
		content = setIdents(content, "$Id$")
	}
	return content, true
}

// Smudge undoes [Conversion.Clean]. The id is git's name for the clean content.
func (c Conversion) Smudge(clean []byte, id string) []byte {
	if c.ident {
		clean = setIdents(clean, "$Id: "+id+" $")
	}
	return c.encode(clean)
}

// utf16 returns how git writes the encoding on a little-endian machine, or nil if it is not UTF-16.
func (c Conversion) utf16() (order binary.ByteOrder, mark []rune) {
	switch c.encoding {
	case "UTF16LE":
		return binary.LittleEndian, nil
	case "UTF16BE":
		return binary.BigEndian, nil
	case "UTF16", "UTF16LE-BOM":
		return binary.LittleEndian, []rune{0xfeff}
	case "UTF16BE-BOM":
		return binary.BigEndian, []rune{0xfeff}
	}
	return nil, nil
}

func (c Conversion) encode(text []byte) []byte {
	order, mark := c.utf16()
	if order == nil || len(text) == 0 || !utf8.Valid(text) {
		return text
	}
	encoded, _ := binary.Append(nil, order, utf16.Encode(append(mark, bytes.Runes(text)...)))
	return encoded
}

// setIdents replaces each $Id$, and each "$Id: ... $" that is within a line.
func setIdents(text []byte, with string) (out []byte) {
	for {
		before, after, found := bytes.Cut(text, []byte("$Id"))
		if out = append(out, before...); !found {
			return out
		}
		inside, rest, closed := bytes.Cut(after, []byte("$"))
		if closed && (len(inside) == 0 || inside[0] == ':' && !bytes.Contains(inside, []byte("\n"))) {
			out, text = append(out, with...), rest
		} else {
			out, text = append(out, "$Id"...), after
		}
	}
}

// MayChangeLineEnds reports whether git could turn CRLF into LF in a file that starts so.
func (c Conversion) MayChangeLineEnds(start []byte) bool {
	return c.eol == eolAlways || c.eol == eolIfText && bytes.IndexByte(start, 0) < 0
}

// CleanLineEnds turns CRLF into LF, if git would.
func (c Conversion) CleanLineEnds(text []byte) []byte {
	if c.eol == eolNever || !bytes.Contains(text, []byte("\r\n")) || c.eol == eolIfText && isBinary(text) {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

// isBinary is git's guess: a NUL, a CR on its own, or over one control character to 128 others.
func isBinary(text []byte) bool {
	printable, control := 0, 0
	for i, c := range text {
		switch {
		case c == 0, c == '\r' && (i+1 == len(text) || text[i+1] != '\n'):
			return true
		case c == '\r', c == '\n', c == 0x1a && i+1 == len(text):
		case c == 0x7f, c < ' ' && c != '\b' && c != '\t' && c != 0x1b && c != '\f':
			control++
		default:
			printable++
		}
	}
	return printable/128 < control
}
