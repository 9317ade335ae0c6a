package sandbox

import (
	"slices"
	"sync"
)

// A Capture keeps the start and the end of what is written to it, and counts the rest. It is safe for
// use by many goroutines.
type Capture struct {
	Head, Tail int // how much of each to keep

	full func() // if set, called when the first byte is not kept

	mu      sync.Mutex
	head    []byte
	ring    []byte // the byte at an offset past the head is at (offset - Head) % Tail
	written int64
}

// growAtOnce is the size past which a Capture takes all its room. Pages that are never written cost
// nothing, while growing by steps leaves several times the limit as garbage.
const growAtOnce = 1 << 20

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	whole, end := c.cut() == 0, c.written+int64(len(p))
	if len(c.head) > growAtOnce {
		c.head = slices.Grow(c.head, c.Head-len(c.head))
	}
	n := min(len(p), c.Head-len(c.head))
	c.head = append(c.head, p[:n]...)
	for rest := p[max(n, len(p)-c.Tail):]; len(rest) > 0; {
		if c.ring == nil {
			c.ring = make([]byte, c.Tail)
		}
		rest = rest[copy(c.ringAt(end-int64(len(rest))), rest):]
	}
	if c.written = end; whole && c.cut() > 0 && c.full != nil {
		c.full()
	}
	return len(p), nil
}

func (c *Capture) cut() int64 { return max(0, c.written-int64(c.Head+c.Tail)) }

func (c *Capture) ringAt(offset int64) []byte { return c.ring[(offset-int64(c.Head))%int64(c.Tail):] }

// Start returns the start so far, and how many bytes after it were not kept.
func (c *Capture) Start() (head []byte, cut int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.head), c.cut()
}

// End returns what is kept after the start.
func (c *Capture) End() []byte {
	tail, _ := c.From(int64(c.Head))
	return tail
}

// Last returns the last n bytes, which must be no more than Tail.
func (c *Capture) Last(n int) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	offset := max(0, c.written-int64(n))
	return c.appendRing(slices.Clone(c.head[min(offset, int64(len(c.head))):]), max(offset, int64(c.Head)))
}

// From returns the next kept bytes from an offset on, and how many before them were not kept.
func (c *Capture) From(offset int64) (data []byte, missed int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if offset < int64(c.Head) {
		return slices.Clip(c.head[offset:]), 0
	}
	missed = max(0, c.written-int64(c.Tail)-offset)
	return c.appendRing(nil, offset+missed), missed
}

func (c *Capture) appendRing(data []byte, offset int64) []byte {
	data = slices.Grow(data, int(max(0, c.written-offset)))
	for offset < c.written {
		part := c.ringAt(offset)
		part = part[:min(int64(len(part)), c.written-offset)]
		data, offset = append(data, part...), offset+int64(len(part))
	}
	return data
}
