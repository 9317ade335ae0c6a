package gitpatch

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	binaryStart = "GIT binary patch\nliteral "
	// Each line has a letter for its number of bytes, and then five digits for each four of them.
	lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
)

// ErrTooLarge says that an entry is over the limit that was set for it.
var ErrTooLarge = errors.New("the entry is too large")

// Binary returns an entry of at most limit bytes that holds the new content, and nothing of the old.
func (h Header) Binary(after io.Reader, size int64, limit int) ([]byte, error) {
	out := &encoder{entry: fmt.Appendf(h.Bytes(), "%s%d\n", binaryStart, size), limit: limit - len("\n")}
	deflate, err := zlib.NewWriterLevel(out, zlib.BestSpeed)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(deflate, after, size); err != nil {
		return nil, err
	}
	if err := errors.Join(deflate.Close(), out.endLine()); err != nil {
		return nil, err
	}
	return append(out.entry, '\n'), nil
}

// An encoder adds lines in base 85 to an entry.
type encoder struct {
	entry, line []byte
	limit       int
}

func (e *encoder) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(e.line) == len(lengths) {
			if err := e.endLine(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), len(lengths)-len(e.line))
		e.line, rest = append(e.line, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (e *encoder) endLine() error {
	if len(e.line) > 0 {
		e.entry = append(e.entry, lengths[len(e.line)-1])
		for i := 0; i < len(e.line); i += 4 {
			var group [4]byte
			copy(group[:], e.line[i:])
			n := binary.BigEndian.Uint32(group[:])
			e.entry = append(e.entry, digits[n/(85*85*85*85)], digits[n/(85*85*85)%85], digits[n/(85*85)%85], digits[n/85%85], digits[n%85])
		}
		e.entry, e.line = append(e.entry, '\n'), e.line[:0]
	}
	if len(e.entry) > e.limit {
		return ErrTooLarge
	}
	return nil
}

// Content returns a binary entry's new content. Read no more than Size of it, and check its ID.
func (e Entry) Content() (io.Reader, error) {
	var values [256]int64
	for i := range values {
		values[i] = int64(strings.IndexByte(digits, byte(i)))
	}
	deflated := make([]byte, 0, len(e.body)/5*4)
	for lines := bufio.NewScanner(bytes.NewReader(e.body)); lines.Scan() && len(lines.Bytes()) > 0; {
		line := lines.Bytes()
		length := strings.IndexByte(lengths, line[0]) + 1
		if length == 0 || len(line) != 1+(length+3)/4*5 {
			return nil, errMalformed
		}
		end := len(deflated) + length
		for line = line[1:]; len(line) > 0; line = line[5:] {
			var n int64
			for _, digit := range line[:5] {
				n = n*85 + values[digit] // The content's ID shows up a wrong digit.
			}
			deflated = binary.BigEndian.AppendUint32(deflated, uint32(n))
		}
		deflated = deflated[:end]
	}
	return zlib.NewReader(bytes.NewReader(deflated))
}
