package chain

import (
	"bytes"
	"crypto/ed25519"
	"io"
)

// chunkSize is how much of a chain one core takes at a time.
const chunkSize = 256 << 10

// A chunk is whole lines, and what is needed to check them without the lines before.
type chunk struct {
	data   []byte
	offset int64
	key    ed25519.PublicKey // in force before its first line
	last   bool
	cut    []byte // in the last chunk: what follows the last LF
	err    error  // from reading
}

// A splitter cuts a stream into chunks.
type splitter struct {
	r      io.Reader
	carry  []byte
	offset int64
	key    ed25519.PublicKey
}

// next fills buf, or a larger buffer if one line needs it.
func (s *splitter) next(buf []byte) chunk {
	c := chunk{offset: s.offset, key: s.key}
	buf = append(buf[:0], s.carry...)
	for {
		if len(buf) == cap(buf) {
			buf = append(make([]byte, 0, max(2*len(buf), chunkSize)), buf...)
		}
		n, err := fill(s.r, buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		end := bytes.LastIndexByte(buf, '\n') + 1
		c.data = buf[:end]
		switch {
		case err == io.EOF, len(buf)-end > MaxLine: //nolint:errorlint // An error that wraps it is a failure, not the end.
			c.last, c.cut = true, buf[end:]
			return c
		case err != nil:
			c.last, c.err = true, err
			return c
		case end > 0:
			s.carry = append(s.carry[:0], buf[end:]...)
			s.offset += int64(end)
			s.followKey(c)
			return c
		}
	}
}

// fill is [io.ReadFull] with r's own error. That one reports a short last read as
// [io.ErrUnexpectedEOF], just as gzip and HTTP report a stream that was cut.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	return n, err
}

// followKey finds the log key in force after c, for the next chunk's core. Whatever is wrong with
// a line that names a key is reported when its own chunk is checked.
func (s *splitter) followKey(c chunk) {
	if c.offset > 0 && !bytes.Contains(c.data, rotateMark) {
		return
	}
	for line := range bytes.Lines(c.data) {
		if r, err := ParseFrame(line[:len(line)-1]); err == nil {
			_, s.key, _ = r.Keys(s.key)
		}
	}
}

var rotateMark = []byte(Rotate{}.Kind() + openPrev)
