package secret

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
