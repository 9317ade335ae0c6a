package fence

import "bytes"

// This file looks at the text around a piece of JSON.

const space = " \t\r\n"

func lineBreaks(text []byte) int { return bytes.Count(text, []byte("\n")) }

func hasSuffixFold(text []byte, suffix string) bool {
	return bytes.EqualFold(text[max(0, len(text)-len(suffix)):], []byte(suffix))
}

// endsLine reports whether no sentence goes on in after.
func endsLine(after []byte) bool {
	after = bytes.TrimLeft(after, " \t\r`")
	return len(after) == 0 || after[0] == '\n'
}

// startsLine reports whether only space stands on the last line of before.
func startsLine(before []byte) bool {
	before = bytes.TrimRight(before, " \t")
	return len(before) == 0 || endsWithAny(before, "\n")
}

// inQuotes reports whether a word between two texts has quotes or backticks to itself.
func inQuotes(before, after []byte) bool {
	if !startsWithAny(after, "`\"'") {
		return false
	}
	before, opened := bytes.CutSuffix(before, after[:1])
	return opened && (len(before) == 0 || endsWithAny(before, space+"(*"))
}

// endsBlock reports whether a code block closes in after before any brace comes.
func endsBlock(after []byte) bool {
	at := bytes.IndexAny(after, "{}`~")
	return at >= 0 && (bytes.HasPrefix(after[at:], []byte("```")) || bytes.HasPrefix(after[at:], []byte("~~~")))
}

// insideJSON reports whether an object between two texts is a piece of some larger, broken value.
func insideJSON(before, after []byte) bool {
	key, member := bytes.CutSuffix(bytes.TrimRight(before, space), []byte(":"))
	quoted := member && len(bytes.TrimRight(key, quotes)) < len(key)
	next := bytes.TrimLeft(after, space)
	rest, comma := bytes.CutPrefix(next, []byte(","))
	return startsWithAny(after, "}]") || member && startsWithAny(next, "}") ||
		comma && (quoted || startsWithObject(rest) || startsWithKey(rest))
}

// startsWithKey reports whether text begins with a short word in quotes, and a colon.
func startsWithKey(text []byte) bool {
	text = bytes.TrimLeft(text, space)
	key, _, found := bytes.Cut(text[:min(len(text), 80)], []byte(":"))
	return found && startsWithAny(key, `"'`) && endsWithAny(bytes.TrimRight(key, " "), `"'`)
}

func startsWithAny(text []byte, chars string) bool {
	return len(text) > 0 && bytes.ContainsAny(text[:1], chars)
}

func endsWithAny(text []byte, chars string) bool {
	return startsWithAny(text[max(0, len(text)-1):], chars)
}

// skipValue passes the colon, and a quoted value that follows a quoted key. So a tag in a string is
// data even after the point at which its object broke.
func skipValue(text []byte, colon int) int {
	value := bytes.TrimLeft(text[colon+1:], " \t")
	if !endsWithAny(text[:colon], `"'`) || !startsWithAny(value, `"'`) {
		return colon + 1
	}
	for i := 1; i < len(value) && value[i] != '\n'; i++ {
		if value[i] == '\\' && i+1 < len(value) && value[i+1] != '\n' {
			i++
		} else if value[i] == value[0] {
			if rest := value[i+1:]; startsWithAny(bytes.TrimLeft(rest, " \t"), ",}\r\n") {
				return len(text) - len(rest)
			}
			break
		}
	}
	return colon + 1
}
