// Package text shows users' text to people, as text: nothing in it can move a cursor, recolour a
// terminal or reorder what is around it.
package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Line escapes all that is not a visible character or a space, line breaks included.
func Line(s string) string { return escape(s, "", strconv.IsGraphic, goEscape) }

// Block is [Line] but keeps line breaks and tabs.
func Block(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t", strconv.IsGraphic, goEscape)
}

// JSON escapes the invisible characters that JSON allows in a string. The value stays the same.
func JSON(s string) string { return escape(s, "\n", strconv.IsGraphic, jsonEscape) }

// ASCIIJSON is [JSON] for every character beyond ASCII.
func ASCIIJSON(s string) string {
	return escape(s, "\n", func(r rune) bool { return ' ' <= r && r <= '~' }, jsonEscape)
}

func jsonEscape(char string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(char)) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func goEscape(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) }

func escape(s, keep string, shows func(rune) bool, spell func(char string) string) string {
	var out strings.Builder
	done := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if invalid := r == utf8.RuneError && size == 1; invalid || !shows(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(s[done:i])
			out.WriteString(spell(s[i : i+size]))
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return s
	}
	return out.String() + s[done:]
}

// Clip cuts s to at most n characters, and shows that it did.
func Clip(s string, n int) string {
	count, cut := 0, 0
	for i := range s {
		count++
		if count == n-2 {
			cut = i
		}
		if count > n {
			return s[:cut] + "..."
		}
	}
	return s
}

// BlockWriter escapes what is written to w as [Block] does, wherever the writes are cut.
// Closing it writes the last bytes, if they were held back as the start of a character.
func BlockWriter(w io.Writer) io.WriteCloser { return &blockWriter{w: w} }

type blockWriter struct {
	w    io.Writer
	held []byte // the start of a character, or a CR that an LF may follow
}

func (b *blockWriter) Write(p []byte) (int, error) {
	b.held = append(b.held, p...)
	end := len(b.held)
	for i := max(0, end-utf8.UTFMax+1); i < end; i++ {
		if !utf8.FullRune(b.held[i:]) || string(b.held[i:]) == "\r" {
			end = i
		}
	}
	_, err := io.WriteString(b.w, Block(string(b.held[:end])))
	b.held = append(b.held[:0], b.held[end:]...)
	return len(p), err
}

func (b *blockWriter) Close() error {
	_, err := io.WriteString(b.w, Block(string(b.held)))
	return err
}
