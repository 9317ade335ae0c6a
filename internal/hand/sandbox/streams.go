package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// drainLimit bounds the wait for output once the sandbox is empty. What is left then fits in a
	// pipe, so only a stuck writer, or a pipe that was handed to an outsider, takes this long.
	drainLimit = 2 * time.Second

	// lastWriteLimit bounds the further wait for a Write that is under way at drainLimit.
	lastWriteLimit = 100 * time.Millisecond
)

type pipe struct{ r, w *os.File }

func newPipes(n int) ([]pipe, error) {
	pipes := make([]pipe, 0, n)
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			for _, p := range pipes {
				closeFiles(p.r, p.w)
			}
			return nil, err
		}
		pipes = append(pipes, pipe{r, w})
	}
	return pipes, nil
}

// closeFiles closes pipe ends, where the only possible failure is being closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// closeFD closes a descriptor that was not written through, so no failure can lose anything.
func closeFD(fd int) { _ = unix.Close(fd) }

// streams are the command's standard files. They are pipes even when the caller's writers are
// files, so that the command holds nothing of the caller's.
type streams struct {
	stdin, stdout, stderr pipe
	copied                chan error
}

func newStreams() (*streams, error) {
	pipes, err := newPipes(3)
	if err != nil {
		return nil, err
	}
	return &streams{stdin: pipes[0], stdout: pipes[1], stderr: pipes[2], copied: make(chan error, 1)}, nil
}

func (s *streams) start(cmd Command) {
	go func() {
		_, _ = s.stdin.w.Write(cmd.Stdin) // a command need not read its input
		closeFiles(s.stdin.w)
	}()
	if sameWriter(cmd.Stdout, cmd.Stderr) {
		cmd.Stderr = nil // its pipe is unused, but even an empty copy can touch the writer
	}
	stderr := make(chan error, 1)
	go func() { stderr <- copyOutput(cmd.Stderr, s.stderr.r) }()
	go func() { s.copied <- errors.Join(copyOutput(cmd.Stdout, s.stdout.r), <-stderr) }()
}

// copyOutput reads to the end even after dst fails, so that the command neither blocks nor gets SIGPIPE.
func copyOutput(dst io.Writer, src io.Reader) error {
	var err error
	if dst != nil {
		_, err = io.Copy(dst, src)
	}
	_, _ = io.Copy(io.Discard, src)
	if err != nil {
		return fmt.Errorf("write the command's output: %w", err)
	}
	return nil
}

func (s *streams) drain() error {
	// It waits in steps, so that a pause of this process, as by Ctrl-Z, uses up only one.
	const steps = 20
	for range steps {
		select {
		case err := <-s.copied:
			return err
		case <-time.After(drainLimit / steps):
		}
	}
	s.close()
	select {
	case <-s.copied: //nolint:errcheck // it is the closing of the pipes
	case <-time.After(lastWriteLimit):
	}
	return ErrOutputCut
}

func (s *streams) close() {
	closeFiles(s.stdin.r, s.stdin.w, s.stdout.r, s.stdout.w, s.stderr.r, s.stderr.w)
}

// sameWriter is a == b, without the panic on types that cannot be compared.
func sameWriter(a, b io.Writer) bool {
	return reflect.ValueOf(a).Comparable() && a == b
}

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
