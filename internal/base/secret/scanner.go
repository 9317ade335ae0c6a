package secret

import (
	"bytes"
	"errors"
	"io"
	"math"
	"sync"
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

// Streams masks the streams of one process. It finds a secret that is within one of them, whatever
// the others say meanwhile, and one that is spread over several. It is safe for use by many goroutines.
type Streams struct {
	set Set

	mu     sync.Mutex
	merged *scanner   // sees all the streams as they came, and then hands each byte to its own
	owners []stretch  // whose the bytes are that merged holds
	own    []*scanner // one for each stream
}

type stretch struct {
	owner  *scanner
	length int
}

// Streams starts a group of streams.
func (s Set) Streams() *Streams {
	g := &Streams{set: s}
	g.merged = s.scanner(g.route)
	return g
}

// To adds a stream, which goes to a writer that cannot fail, such as a buffer.
func (g *Streams) To(w io.Writer) io.Writer {
	g.mu.Lock()
	defer g.mu.Unlock()
	own := g.set.scanner((&masker{w: w}).write)
	g.own = append(g.own, own)
	return stream{g, own}
}

type stream struct {
	group *Streams
	own   *scanner
}

func (s stream) Write(p []byte) (int, error) {
	s.group.mu.Lock()
	defer s.group.mu.Unlock()
	if len(p) > 0 {
		s.group.owners = append(s.group.owners, stretch{s.own, len(p)})
		s.group.merged.write(p, false)
	}
	return len(p), nil
}

func (g *Streams) route(run []byte, hidden bool) {
	for len(run) > 0 {
		first := &g.owners[0]
		n := min(len(run), first.length)
		first.owner.write(run[:n], hidden)
		if run, first.length = run[n:], first.length-n; first.length == 0 {
			g.owners = g.owners[1:]
		}
	}
}

// End writes what was held back. If the process was cut short, even a little of a secret's start is masked.
func (g *Streams) End(cutShort bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.merged.flush(enough(cutShort))
	for _, own := range g.own {
		own.flush(enough(cutShort))
	}
}

func enough(cutShort bool) int32 {
	if cutShort {
		return telling
	}
	return MinLength
}

// Masking returns r's content with its secrets masked. Its end is treated as by [Streams.End].
func (s Set) Masking(r io.Reader, cutShort bool) io.Reader { return s.reader(r, enough(cutShort), nil) }

// Refusing returns r's content unaltered. If that holds a secret, reading fails before any of it is
// given, with the error that refuse makes of the variable's name.
func (s Set) Refusing(r io.Reader, refuse func(name string) error) io.Reader {
	return s.reader(r, math.MaxInt32, refuse)
}

func (s Set) reader(from io.Reader, enough int32, refuse func(string) error) io.Reader {
	if s.patterns == nil {
		return from
	}
	r := &reader{from: from, enough: enough, refuse: refuse}
	r.scan = s.scanner((&masker{w: &r.ready}).write)
	return r
}

type reader struct {
	from   io.Reader
	enough int32 // for [scanner.flush]
	refuse func(string) error
	scan   *scanner
	ready  bytes.Buffer
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.scan.write(p[:n], false)
		switch {
		case r.refuse != nil && r.scan.found != "":
			r.ready.Reset()
			r.err = r.refuse(r.scan.found)
		case errors.Is(r.err, io.EOF):
			r.scan.flush(r.enough)
		}
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}
