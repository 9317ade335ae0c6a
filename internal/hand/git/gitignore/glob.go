package gitignore

import (
	"strings"
	"unicode"
)

// Both matchers go back only to the latest wildcard, which can take up whatever an earlier one could.

func matchPath(parts, names []string) bool {
	p, n, retryP, retryN := 0, 0, -1, 0
	for p < len(parts) || n < len(names) {
		switch {
		case p < len(parts) && anyFolders(parts[p]):
			p++
			retryP, retryN = p, n
		case p < len(parts) && n < len(names) && matchName(parts[p], names[n]):
			p, n = p+1, n+1
		case retryP >= 0 && retryN < len(names):
			retryN++
			p, n = retryP, retryN
		default:
			return false
		}
	}
	return true
}

func anyFolders(part string) bool { return len(part) >= 2 && strings.Trim(part, "*") == "" }

// matchName works on bytes, as git does.
func matchName(glob, name string) bool {
	g, n, retryG, retryN := 0, 0, -1, 0
	for g < len(glob) || n < len(name) {
		if g < len(glob) && glob[g] == '*' {
			g++
			retryG, retryN = g, n
			continue
		}
		if g < len(glob) && n < len(name) {
			if width, ok := matchByte(glob[g:], name[n]); ok {
				g, n = g+width, n+1
				continue
			}
		}
		if retryG < 0 || retryN == len(name) {
			return false
		}
		retryN++
		g, n = retryG, retryN
	}
	return true
}

// splitGlob cuts a glob at each slash that is not in brackets.
func splitGlob(glob string) (parts []string) {
	start := 0
	for i := 0; i < len(glob); {
		width, _ := matchByte(glob[i:], 0)
		if token := glob[i : i+width]; token == "/" || token == `\/` {
			parts, start = append(parts, glob[start:i]), i+width
		}
		i += width
	}
	return append(parts, glob[start:])
}

// matchByte returns the length of a glob's first element, and whether that matches c.
func matchByte(glob string, c byte) (width int, ok bool) {
	switch glob[0] {
	case '?':
		return 1, true
	case '[':
		return matchSet(glob, c)
	}
	literal, width := unescape(glob)
	return width, int(c) == literal
}

// unescape reads one literal byte. A backslash with nothing after it matches none.
func unescape(glob string) (literal, width int) {
	switch {
	case glob[0] != '\\':
		return int(glob[0]), 1
	case len(glob) == 1:
		return -1, 1
	}
	return int(glob[1]), 2
}

// matchSet is matchByte for an element in brackets. One that is malformed matches nothing.
func matchSet(glob string, c byte) (width int, ok bool) {
	i := 1
	negated := len(glob) > 1 && (glob[1] == '!' || glob[1] == '^')
	if negated {
		i++
	}
	low, closer := -1, 0 // the start of a possible range, and the place of the next ']'
	for first := i; i < len(glob); {
		if closer <= i {
			closer = i + 1 + strings.IndexByte(glob[i+1:], ']')
		}
		switch {
		case glob[i] == ']' && i > first:
			return i + 1, ok != negated
		case closer <= i:
			return len(glob), false
		case glob[i] == '-' && low >= 0 && glob[i+1] != ']':
			high, width := unescape(glob[i+1:])
			ok = ok || low <= int(c) && int(c) <= high
			i, low = i+1+width, -1
		case strings.HasPrefix(glob[i:], "[:") && closer > i+2 && glob[closer-1] == ':':
			in, known := inClass(glob[i+2:closer-1], rune(c))
			if !known {
				return len(glob), false
			}
			i, low, ok = closer+1, -1, ok || in && c <= unicode.MaxASCII
		default:
			low, width = unescape(glob[i:])
			i, ok = i+width, ok || low == int(c)
		}
	}
	return len(glob), false
}

func inClass(class string, c rune) (in, known bool) {
	switch class {
	case "alnum":
		return unicode.IsLetter(c) || unicode.IsDigit(c), true
	case "alpha":
		return unicode.IsLetter(c), true
	case "blank":
		return c == ' ' || c == '\t', true
	case "cntrl":
		return unicode.IsControl(c), true
	case "digit":
		return unicode.IsDigit(c), true
	case "graph":
		return unicode.IsPrint(c) && c != ' ', true
	case "lower":
		return unicode.IsLower(c), true
	case "print":
		return unicode.IsPrint(c), true
	case "punct":
		return unicode.IsPunct(c) || unicode.IsSymbol(c), true
	case "space":
		return strings.ContainsRune(" \t\r\n", c), true
	case "upper":
		return unicode.IsUpper(c), true
	case "xdigit":
		return unicode.Is(unicode.ASCII_Hex_Digit, c), true
	}
	return false, false
}
