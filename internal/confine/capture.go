package confine

import (
	"slices"
	"sync"
)

// A Capture keeps the start of what is written to it, and counts the rest. It is safe for use by
// many goroutines.
type Capture struct {
	Limit int

	full func() // if set, called when the first byte is not kept

	mu   sync.Mutex
	kept []byte
	cut  int64
}

// growAtOnce is the size past which a Capture takes all its room. Pages that are never written cost
// nothing, while growing by steps leaves several times the limit as garbage.
const growAtOnce = 1 << 20

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(p), c.Limit-len(c.kept))
	if len(c.kept) > growAtOnce {
		c.kept = slices.Grow(c.kept, c.Limit-len(c.kept))
	}
	if n < len(p) && c.cut == 0 && c.full != nil {
		c.full()
	}
	c.kept, c.cut = append(c.kept, p[:n]...), c.cut+int64(len(p)-n)
	return len(p), nil
}

// Bytes returns what is kept so far, and how many bytes were not.
func (c *Capture) Bytes() (kept []byte, cut int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.kept), c.cut
}
