package secret

import (
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A trie holds the patterns. Node 0 is its root, and as a result means that there is no such node.
type trie struct {
	nodes []node
	first [256]int32 // the root's children
	names map[int32]string
	// opens says whether a match can begin with two bytes. It passes over nearly all of a text.
	opens [256][256]bool
}

type node struct {
	child, sibling int32
	depth          int32
	label          byte
	final          bool
}

func newTrie() *trie {
	t := &trie{nodes: make([]node, 1), names: map[int32]string{}}
	for b := range t.opens {
		t.opens['\\'][b], t.opens['%'][b] = true, true
	}
	return t
}

// fold makes one letter of a space and the plus that stands for it in a URL.
func fold(b byte) byte {
	if b == '+' {
		return ' '
	}
	return b
}

func (t *trie) step(at int32, b byte) int32 {
	if b = fold(b); at == 0 {
		return t.first[b]
	}
	at = t.nodes[at].child
	for at != 0 && t.nodes[at].label != b {
		at = t.nodes[at].sibling
	}
	return at
}

// insert adds a pattern, and each start of it that has at least so many bytes.
func (t *trie) insert(name, pattern string, least int) {
	var at int32
	for i, b := range []byte(pattern) {
		next := t.step(at, b)
		if next == 0 {
			next = int32(len(t.nodes))
			t.nodes = append(t.nodes, node{label: fold(b), sibling: t.nodes[at].child, depth: t.nodes[at].depth + 1})
			t.nodes[at].child = next
			if at == 0 {
				t.first[fold(b)] = next
			}
		}
		if at = next; i+1 >= min(least, len(pattern)) {
			t.nodes[at].final, t.names[at] = true, name
		}
	}

	for _, a := range []byte{pattern[0], '+', ' '} {
		at := t.step(0, a)
		for b := 0; at != 0 && b < 256; b++ {
			t.opens[a][b] = t.opens[a][b] || t.nodes[at].final || special(byte(b)) || t.step(at, byte(b)) != 0
		}
	}
}

const (
	// maxSlashes is how many backslashes one escape may have. Each JSON around a JSON doubles them.
	maxSlashes = 16
	// maxGap is how many fillers may stand together in a secret: a wrapped line's end in UTF-16 has five.
	maxGap = 5
	// manyThreads is when it starts to pay to leave out those that were followed before.
	manyThreads = 64
)

// filler reports whether a byte may interrupt a secret, as where lines are wrapped or text is UTF-16.
func filler(b byte) bool { return b == '\n' || b == '\r' || b == 0 }

// special reports whether a byte can stand for anything but itself.
func special(b byte) bool { return b == '\\' || b == '%' || filler(b) }

// A thread is one way to read the text so far as the start of a pattern.
type thread struct {
	node, gap int32
	pos       int
}

// A matcher tries every reading of a text from one position. Nothing says whether a backslash or a
// percent sign begins an escape, so it follows both.
type matcher struct {
	*trie
	text    []byte
	pending []thread
	pushed  int
	seen    map[thread]bool

	end   int   // of the longest match, or 0
	final int32 // that match's node
	open  int32 // the most bytes of a pattern that were matched when the text ran out, or -1
}

func (m *matcher) match(start int) {
	m.end, m.open, m.pushed, m.seen = 0, -1, 0, nil
	m.follow(thread{pos: start})
	for len(m.pending) > 0 {
		last := len(m.pending) - 1
		t := m.pending[last]
		m.pending = m.pending[:last]
		m.follow(t)
	}
}

// follow reads each byte as itself, and leaves the other readings in pending.
func (m *matcher) follow(t thread) {
	for {
		n := &m.nodes[t.node]
		if n.final && t.gap == 0 && t.pos > m.end {
			m.end, m.final = t.pos, t.node
		}
		if n.child == 0 || !m.has(t, t.pos) {
			return
		}
		b := m.text[t.pos]
		switch {
		case b == '\\':
			m.backslash(t)
		case b == '%':
			m.percent(t)
		case filler(b):
			m.skip(t, t.pos+1)
		}
		if t = (thread{node: m.step(t.node, b), pos: t.pos + 1}); t.node == 0 {
			return
		}
	}
}

// has reports whether the text reaches a position, and notes it if a thread is left waiting for more.
func (m *matcher) has(t thread, pos int) bool {
	if pos >= len(m.text) {
		m.open = max(m.open, m.nodes[t.node].depth)
	}
	return pos < len(m.text)
}

func (m *matcher) push(t thread) {
	if t.node == 0 || m.seen[t] {
		return
	}
	m.pending = append(m.pending, t)
	if m.pushed++; m.pushed == manyThreads {
		m.seen = map[thread]bool{}
	}
	if m.seen != nil {
		m.seen[t] = true
	}
}

func (m *matcher) skip(t thread, end int) {
	if t.gap < maxGap {
		m.push(thread{node: t.node, gap: t.gap + 1, pos: end})
	}
}

// read takes the text up to end for an escape of the bytes given.
func (m *matcher) read(t thread, end int, meaning ...byte) {
	if filler(meaning[0]) {
		m.skip(t, end)
	}
	for _, b := range meaning {
		if t.node = m.step(t.node, b); t.node == 0 {
			return
		}
	}
	m.push(thread{node: t.node, pos: end})
}

// percent reads %2F, and the %252F of a URL in a URL.
func (m *matcher) percent(t thread) {
	for pos := t.pos + 1; pos <= t.pos+5; pos += 2 {
		b, ok := m.hexByte(t, pos)
		if ok {
			m.read(t, pos+2, b)
		}
		if b != '%' {
			return
		}
	}
}

// backslash reads the escapes of JSON, and those that shells and debug output share with it.
func (m *matcher) backslash(t thread) {
	pos := m.pastSlashes(t, t.pos)
	for n, next := 2, m.step(t.node, '\\'); next != 0 && n <= pos-t.pos; n *= 2 {
		m.push(thread{node: next, pos: t.pos + n})
	}
	if pos == len(m.text) || m.text[pos] == '\\' {
		return
	}
	b := m.text[pos]
	switch control := strings.IndexByte("abfnrtv", b); {
	case control >= 0:
		m.read(t, pos+1, "\a\b\f\n\r\t\v"[control])
	case b == 'x':
		if b, ok := m.hexByte(t, pos+1); ok {
			m.read(t, pos+3, b)
		}
	case b == 'u' || b == 'U':
		r, end := m.codeUnit(t, t.pos)
		if utf16.IsSurrogate(r) {
			var low rune
			low, end = m.codeUnit(t, end)
			r = utf16.DecodeRune(r, low)
		}
		if end > 0 {
			var char [utf8.UTFMax]byte
			m.read(t, end, utf8.AppendRune(char[:0], r)...)
		}
	case strings.IndexByte(" !\"#$%&'()*+,-./:;<=>?@[]^_`{|}~", b) >= 0:
		m.read(t, pos+1, b)
	}
}

func (m *matcher) pastSlashes(t thread, pos int) int {
	for _, b := range m.text[pos:min(len(m.text), pos+maxSlashes)] {
		if b != '\\' {
			break
		}
		pos++
	}
	m.has(t, pos)
	return pos
}

// codeUnit reads \uXXXX or \UXXXXXXXX. Its end is 0 if there is none.
func (m *matcher) codeUnit(t thread, start int) (unit rune, end int) {
	pos := m.pastSlashes(t, start)
	if pos == start || pos == len(m.text) {
		return 0, 0
	}
	switch m.text[pos] {
	case 'u':
		end = pos + 5
	case 'U':
		end = pos + 9
	}
	for pos++; pos < end; pos += 2 {
		b, ok := m.hexByte(t, pos)
		if !ok {
			return 0, 0
		}
		unit = unit<<8 | rune(b)
	}
	return unit, end
}

func (m *matcher) hexByte(t thread, pos int) (byte, bool) {
	if !m.has(t, pos) || m.text[pos] < '0' || !m.has(t, pos+1) {
		return 0, false
	}
	var b [1]byte
	_, err := hex.Decode(b[:], m.text[pos:pos+2])
	return b[0], err == nil
}
