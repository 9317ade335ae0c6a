package canon

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Is reports whether data is one JSON value in RFC 8785 form.
func Is(data []byte) bool {
	rest, ok := cutValue(data, 0)
	return ok && len(rest) == 0
}

// cutValue returns what follows the value at the start of data, if that is in RFC 8785 form.
func cutValue(data []byte, depth int) (rest []byte, ok bool) {
	if len(data) == 0 {
		return data, false
	}
	switch data[0] {
	case '"':
		rest, _, ok = skipString(data)
		return rest, ok
	case '{':
		return cutObject(data, depth+1)
	case '[':
		return cutArray(data, depth+1)
	case 't':
		return cut(data, "true")
	case 'f':
		return cut(data, "false")
	case 'n':
		return cut(data, "null")
	}
	number, rest := cutNumber(data)
	if _, ok := parseInt(number); ok {
		return rest, true
	}
	again := jsontext.Value(number).Clone()
	return rest, again.Canonicalize() == nil && bytes.Equal(again, number)
}

func cutObject(data []byte, depth int) ([]byte, bool) {
	var previous []byte
	return cutList(data, depth, "}", func(data []byte) ([]byte, bool) {
		name, rest, ok := cutString(data)
		if !ok || previous != nil && !precedes(previous, name) {
			return data, false
		}
		previous = name
		if rest, ok = cut(rest, ":"); !ok {
			return rest, false
		}
		return cutValue(rest, depth)
	})
}

func cutArray(data []byte, depth int) ([]byte, bool) {
	return cutList(data, depth, "]", func(data []byte) ([]byte, bool) { return cutValue(data, depth) })
}

// cutList passes over an opening bracket, items with commas between them, and the closer.
func cutList(data []byte, depth int, closer string, cutItem func([]byte) ([]byte, bool)) ([]byte, bool) {
	if depth > maxDepth {
		return data, false
	}
	if rest, empty := cut(data[1:], closer); empty {
		return rest, true
	}
	for {
		rest, ok := cutItem(data[1:])
		if !ok {
			return rest, false
		}
		if data = rest; len(data) == 0 || data[0] != ',' {
			return cut(data, closer)
		}
	}
}

// precedes orders names by UTF-16 code unit. Bytes give the same order, unless the first that differ are both past ASCII.
func precedes(a, b []byte) bool {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case min(a[i], b[i]) < utf8.RuneSelf:
			return a[i] < b[i]
		default:
			return slices.Compare(utf16.Encode(bytes.Runes(a)), utf16.Encode(bytes.Runes(b))) < 0
		}
	}
	return len(a) < len(b)
}

// cutNumber splits data after the characters that a number may have.
func cutNumber(data []byte) (number, rest []byte) {
	for i, c := range data {
		if (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' && c != 'e' {
			return data[:i], data[i:]
		}
	}
	return data, nil
}

// parseInt reads an integer that is within [MaxInt] of zero, from its one spelling.
func parseInt(number []byte) (int64, bool) {
	n, err := strconv.ParseInt(string(number), 10, 64)
	digits := bytes.TrimPrefix(number, []byte("-"))
	return n, err == nil && -MaxInt <= n && n <= MaxInt && (digits[0] > '0' || len(number) == 1)
}

func cut(data []byte, prefix string) (rest []byte, ok bool) {
	if len(data) < len(prefix) || string(data[:len(prefix)]) != prefix {
		return data, false
	}
	return data[len(prefix):], true
}
