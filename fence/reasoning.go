package fence

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// A marker opens or closes a model's reasoning.
type marker struct {
	name string // an opening and a closing marker pair up by this
	role role
	size int
}

type role int

const (
	opens  role = iota
	closes      // if nothing is open, all the text before it counts as reasoning
	ends        // closes reasoning if some is open, and otherwise means nothing
	final       // begins the answer, in a reply that is divided into channels
)

// fixedMarkers are the markers that are not tags. The first that matches counts.
var fixedMarkers = []struct {
	text, name string
	role       role
}{
	// The harmony format of gpt-oss, and what is left of it when a server drops its special tokens.
	{"<|channel|>final", channel, final},
	{"<|channel|>", channel, opens},
	{"<|end|>", channel, ends},
	{"assistantfinal", channel, final},
	// Gemma.
	{"<|channel>", channel, opens},
	{"<channel|>", channel, closes},
	// Kimi.
	{"◁think▷", "think", opens},
	{"◁/think▷", "think", closes},
	// Open WebUI.
	{`<details type="reasoning"`, "details", opens},
	{"</details>", "details", ends},
	// The ollama command, whose opening line is ollamaOpening.
	{"...done thinking.", ollama, closes},
}

const (
	block         = "block"
	channel       = "channel"
	ollama        = "ollama"
	ollamaOpening = "Thinking..."
)

// A tag marks reasoning if its name has one of these words, as <seed:think> and <|begin_of_thought|> do.
// In square brackets, which prose also uses, only bracketWords count.
var (
	bracketWords = []string{"think", "thinking", "thought", "thoughts", "reasoning"}
	tagWords     = []string{"analysis", "cot", "deliberation", "draft", "monologue", "planning", "reason", "reflection", "scratch", "scratchpad"}
)

// markerAt returns the marker that begins at an offset, unless prose only names it.
func markerAt(text []byte, at int) (m marker, ok bool) {
	rest := text[at:]
	for _, fixed := range fixedMarkers {
		if rest[0] == fixed.text[0] && bytes.HasPrefix(rest, []byte(fixed.text)) {
			m, ok = marker{fixed.name, fixed.role, len(fixed.text)}, true
			break
		}
	}
	switch {
	case ok:
	case rest[0] == '<':
		m, ok = tagAt(rest)
	case bytes.HasPrefix(rest, []byte("&lt;")):
		m, ok = escapedTagAt(rest)
	case rest[0] == '[':
		m, ok = bracketAt(rest)
	case bytes.HasPrefix(rest, []byte(ollamaOpening)) && bytes.LastIndexFunc(text[:at], unicode.IsLetter) < 0: // a spinner may come first
		m, ok = marker{ollama, opens, len(ollamaOpening)}, endsLine(rest[len(ollamaOpening):])
	}
	return m, ok && !inQuotes(text[:at], rest[m.size:])
}

// tagAt reads <name attributes>. A tag that goes on past its line counts as ending there.
func tagAt(text []byte) (marker, bool) {
	inside := text[1:]
	if end := bytes.IndexAny(inside, "<>\n"); end >= 0 {
		if inside[end] == '<' || bytes.HasSuffix(inside[:end], []byte("/")) {
			return marker{}, false
		}
		inside = inside[:end]
	}
	name := bytes.TrimLeft(inside, "/\\|｜ ")
	prefix := inside[:len(inside)-len(name)]
	if end := bytes.IndexAny(name, space); end >= 0 {
		name = name[:end]
	}
	m, ok := markerNamed(string(prefix)+string(name), tagWords)
	m.size = 1 + len(prefix) + len(name)
	if startsWithAny(text[m.size:], ">") {
		m.size++
	} else if string(prefix) == " " {
		return marker{}, false // as in "action < thought and"
	}
	return m, ok
}

// escapedTagAt reads &lt;name&gt;, which is how a tag comes out of a web page.
func escapedTagAt(text []byte) (marker, bool) {
	const longest = 64
	tag, _, found := bytes.Cut(text[:min(len(text), longest)], []byte("&gt;"))
	name := string(tag[len("&lt;"):])
	if !found || strings.ContainsAny(name, "&"+space) {
		return marker{}, false
	}
	m, ok := markerNamed(name, tagWords)
	m.size = len(tag) + len("&gt;")
	return m, ok
}

// bracketAt reads [name] or [/name], but not a link.
func bracketAt(text []byte) (marker, bool) {
	end := 1 + bytes.IndexAny(text[1:], "[]\n\"{")
	if text[end] != ']' || startsWithAny(text[end+1:], "(") {
		return marker{}, false
	}
	name := strings.ToLower(string(text[1:end]))
	for _, prefix := range []string{"begin ", "start ", "end "} {
		name = strings.Replace(name, prefix, strings.TrimSpace(prefix)+"_", 1)
	}
	m, ok := markerNamed(name, nil)
	m.name, m.size = "["+m.name, end+1
	return m, ok && !strings.Contains(name, " ")
}

// markerNamed returns the marker that has a name, which is made of words and may begin with a slash.
func markerNamed(name string, moreWords []string) (marker, bool) {
	if strings.ContainsAny(name, `.@"{`) || strings.Contains(strings.TrimLeft(name, "/\\|｜ "), "/") {
		return marker{}, false // a path, an address or JSON
	}
	words := wordsOf(strings.ToLower(name) + " " + name) // both readings, so that no mix of cases hides a word
	i := slices.IndexFunc(words, func(word string) bool {
		return slices.Contains(bracketWords, word) || slices.Contains(moreWords, word)
	})
	if i < 0 {
		return marker{}, false
	}
	if strings.Contains(name, "/") || slices.Contains(words, "end") {
		return marker{name: words[i], role: closes}, true
	}
	return marker{name: words[i], role: opens}, true
}

// wordsOf returns the words of a name such as chain_of_thought or ChainOfThought, in lower case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range name {
		if unicode.IsLower(last) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		last = r
	}
	return strings.FieldsFunc(strings.ToLower(spaced.String()), func(r rune) bool { return !unicode.IsLetter(r) })
}

// reasoning follows the markers of one reply.
type reasoning struct {
	stack    []string
	counts   map[string]int // of the names in stack
	since    int            // the offset at which the outermost opened
	seen     bool
	channels bool // a channel has been named
}

func (r *reasoning) open() bool { return len(r.stack) > 0 }

// blockAt reads the line that opens a code block such as ```thinking, and the lines that open and close
// blocks until that one has ended. Models nest them, though Markdown does not allow it.
func (r *reasoning) blockAt(text []byte, at int) (marker, bool) {
	fence := text[at:min(len(text), at+3)]
	if string(fence) != "```" && string(fence) != "~~~" || !startsLine(text[:at]) {
		return marker{}, false
	}
	rest := bytes.TrimLeft(text[at:], "`~ \t")
	language := rest[:len(rest)-len(bytes.TrimLeftFunc(rest, func(c rune) bool { return unicode.IsLetter(c) || c == '_' || c == '-' }))]
	m := marker{block, opens, len(text) - at - len(rest)}
	if _, named := markerNamed(string(language), tagWords); named {
		return m, true
	}
	if !r.open() || r.stack[len(r.stack)-1] != block {
		return marker{}, false
	}
	// A bare line of backticks is taken to open a block if JSON follows it, and another such line could close it.
	if len(language) == 0 && (!startsWithAny(bytes.TrimLeft(rest, space), "{") || !bytes.Contains(rest, fence)) {
		m.role = ends
	}
	return m, true
}

// follow opens or closes a stretch of reasoning. It reports whether the marker shows that all the text
// before it was reasoning, as a closing tag with no opening one does.
func (r *reasoning) follow(m marker, at int) (allBefore bool) {
	if m.role == ends && r.counts[m.name] == 0 {
		return false
	}
	hadChannels := r.channels
	r.seen, r.channels = true, r.channels || m.name == channel
	switch {
	case m.role == opens:
		r.push(m.name, at)
	case r.counts[m.name] == 0:
		return m.role == closes || !hadChannels
	default:
		for popped := ""; popped != m.name; {
			popped, r.stack = r.stack[len(r.stack)-1], r.stack[:len(r.stack)-1]
			r.counts[popped]--
		}
	}
	return false
}

func (r *reasoning) push(name string, at int) {
	if !r.open() {
		r.since, r.counts = at, map[string]int{}
	}
	if name != channel || r.counts[name] == 0 { // channels follow each other, and do not nest
		r.stack = append(r.stack, name)
		r.counts[name]++
	}
}
