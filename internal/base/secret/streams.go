package secret

import (
	"io"
	"sync"
)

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
