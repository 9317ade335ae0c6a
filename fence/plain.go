package fence

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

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
