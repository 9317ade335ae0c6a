package canon

import (
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// cutString returns the text of the string at the start of data, and what follows that string.
func cutString(data []byte) (text, rest []byte, ok bool) {
	rest, escaped, ok := skipString(data)
	if !ok {
		return nil, data, false
	}
	quoted := data[:len(data)-len(rest)]
	if !escaped {
		return quoted[1 : len(quoted)-1], rest, true
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return text, rest, err == nil
}

// skipString returns what follows the string at the start of data, if that is in RFC 8785 form.
func skipString(data []byte) (rest []byte, escaped, ok bool) {
	if rest, ok = cut(data, `"`); !ok {
		return data, false, false
	}
	for size := 0; ; rest = rest[size:] {
		switch rest = rest[plainSize(rest):]; {
		case len(rest) == 0:
			size = 0
		case rest[0] == '"':
			return rest[1:], escaped, true
		case rest[0] == '\\':
			size, escaped = escapeSize(rest), true
		default:
			if _, size = utf8.DecodeRune(rest); size == 1 { // a control character, or no UTF-8
				size = 0
			}
		}
		if size == 0 {
			return data, false, false
		}
	}
}

// plainSize counts the bytes at the start of data that are ASCII, and that a string holds as they are.
func plainSize(data []byte) int {
	for i, c := range data {
		if !standsForItself[c] {
			return i
		}
	}
	return len(data)
}

var standsForItself = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// escapeSize returns the size of the escape at the start of data, or 0 unless RFC 8785 spells a character so.
// It has short escapes for seven, and \u00xx in lower case for the other control characters.
func escapeSize(data []byte) int {
	if len(data) > 1 && strings.IndexByte(`"\bfnrt`, data[1]) >= 0 {
		return 2
	}
	if low, ok := cut(data, `\u000`); ok && len(low) > 0 && strings.IndexByte("01234567bef", low[0]) >= 0 {
		return 6
	}
	if low, ok := cut(data, `\u001`); ok && len(low) > 0 && strings.IndexByte("0123456789abcdef", low[0]) >= 0 {
		return 6
	}
	return 0
}
