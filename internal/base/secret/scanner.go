package secret

import (
	"bytes"
	"io"
)

// telling is how much of a secret's start is worth hiding when the rest was cut off.
const telling = 4

// A sink takes a stream's bytes in order, each run marked as part of a secret or not.
type sink func(run []byte, hidden bool)

// A scanner marks the secrets in a stream. It holds back what may yet turn out to be one.
type scanner struct {
	matcher        // its text starts at the first byte at which a match is undecided
	hidden  []byte // for each byte of the text, 1 if it is part of a secret
	passed  int    // how much of the text the sink has had
	sink    sink
	found   string // the name of the last secret seen
}

func (s Set) scanner(to sink) *scanner { return &scanner{matcher: matcher{trie: s.patterns}, sink: to} }

// write takes more of the stream, which an earlier scanner may have marked already.
func (s *scanner) write(p []byte, hidden bool) {
	if s.trie == nil {
		s.sink(p, hidden)
		return
	}
	s.text, s.hidden = append(s.text, p...), append(s.hidden, make([]byte, len(p))...)
	if hidden {
		s.hide(len(s.text)-len(p), len(s.text))
	}
	undecided, held := len(s.text), len(s.text)
	s.scan(func(start int) {
		undecided = min(undecided, start)
		// Many a line ends in a secret's first letter, and is to be shown all the same.
		if s.open >= telling || s.text[len(s.text)-1] != '\n' {
			held = min(held, start)
		}
	})
	s.pass(held)
	s.text, s.hidden = append(s.text[:0], s.text[undecided:]...), append(s.hidden[:0], s.hidden[undecided:]...)
	s.passed -= undecided
}

// flush passes on what is held, hiding it if it has so many bytes of a secret's start.
func (s *scanner) flush(enough int32) {
	s.scan(func(start int) {
		if s.open >= enough {
			s.hide(start, start+len(bytes.TrimRight(s.text[start:], "\r\n")))
		}
	})
	s.pass(len(s.text))
}

// scan marks every match, and tells of each position at which more text could make one.
func (s *scanner) scan(undecided func(start int)) {
	text, marked := s.text, 0
	for i := range text {
		if i+1 < len(text) && !s.opens[text[i]][text[i+1]] {
			continue
		}
		if s.match(i); s.end > marked {
			s.hide(max(i, marked), s.end)
			marked, s.found = s.end, s.names[s.final]
		}
		if s.open >= 0 {
			undecided(i)
		}
	}
}

func (s *scanner) hide(from, to int) {
	for i := from; i < to; i++ {
		s.hidden[i] = 1
	}
}

func (s *scanner) pass(end int) {
	for s.passed < end {
		mark := s.hidden[s.passed]
		n := bytes.IndexByte(s.hidden[s.passed:end], 1-mark)
		if n < 0 {
			n = end - s.passed
		}
		s.sink(s.text[s.passed:s.passed+n], mark == 1)
		s.passed += n
	}
}

// A masker writes one marker for each stretch of hidden bytes. Its writer must be one that cannot fail.
type masker struct {
	w      io.Writer
	hiding bool
}

func (m *masker) write(run []byte, hidden bool) {
	switch {
	case !hidden:
		_, _ = m.w.Write(run)
	case !m.hiding:
		_, _ = io.WriteString(m.w, Marker)
	}
	m.hiding = hidden
}
