package fence

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// These functions clean up a reply, and look at the prose around a piece of JSON in it.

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

// terminalEscape matches the control sequences, control strings and short escapes of ECMA-48.
// None spans a line or holds the start of another.
var terminalEscape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\a\x1b\n]*(?:\a|\x1b\\)|[#-/]*[0-9=>A-Za-z])?`)
})

// plainText returns a reply without its terminal escapes, the marks of its block quotes and the
// space at its end, and the offsets at which the escapes stood. Every line keeps its number.
func plainText(data []byte) (text []byte, escapes []int) {
	text = make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		start := len(text)
		for {
			at := bytes.IndexByte(line, '\x1b')
			if at < 0 {
				break
			}
			text = append(text, line[:at]...)
			escapes = append(escapes, len(text))
			line = line[at+len(terminalEscape().Find(line[at:])):]
		}
		text = append(text, line...)
		// No line of JSON begins with ">", so blanking one changes no proposal.
		for i := start; i < len(text) && startsWithAny(text[i:], "> \t"); i++ {
			text[i] = ' '
		}
	}
	return bytes.TrimRight(text, space), escapes
}

// withEscapes returns a span with a CR for each escape that it had. JSON allows one between tokens,
// where colours do no harm, but not in a string, where dropping an escape would change the text.
func withEscapes(text []byte, s span, escapes []int) (value jsontext.Value) {
	first, _ := slices.BinarySearch(escapes, s.start)
	for _, at := range escapes[first:] {
		if at >= s.end {
			break
		}
		value, s.start = append(append(value, text[s.start:at]...), '\r'), at
	}
	return append(value, text[s.start:s.end]...)
}
