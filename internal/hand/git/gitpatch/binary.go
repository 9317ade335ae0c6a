package gitpatch

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	binaryStart = "GIT binary patch\nliteral "
	deltaStart  = "GIT binary patch\ndelta "
	// Each line has a letter for its number of bytes, and then five digits for each four of them.
	lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
)

// ErrTooLarge says that an entry is over the limit that was set for it.
var ErrTooLarge = errors.New("the entry is too large")

// deflaters are used again, since making one takes a megabyte, and far longer than compressing a small file.
var deflaters sync.Pool

// Binary returns an entry of at most limit bytes that holds the new content, and nothing of the old.
func (h Header) Binary(after io.Reader, size int64, limit int) ([]byte, error) {
	return h.binary(binaryStart, after, size, limit)
}

func (h Header) binary(kind string, after io.Reader, size int64, limit int) ([]byte, error) {
	// Growing an entry of 256 MiB step by step would take several times that.
	start := append(make([]byte, 0, min(int64(limit), size/3*4)+1024), h.Bytes()...)
	out := &encoder{entry: fmt.Appendf(start, "%s%d\n", kind, size), limit: limit - len("\n")}
	deflate, ok := deflaters.Get().(*zlib.Writer)
	if !ok {
		deflate, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	}
	defer deflaters.Put(deflate)
	deflate.Reset(out)
	if _, err := io.CopyN(deflate, after, size); err != nil {
		return nil, err
	}
	if err := errors.Join(deflate.Close(), out.endLine()); err != nil {
		return nil, err
	}
	entry := append(out.entry, '\n') //nolint:gocritic // The encoder is done.
	if len(entry) < cap(entry)/2 {
		entry = bytes.Clone(entry)
	}
	return entry, nil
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
	d := &decoder{rest: e.body}
	for value, digit := range []byte(digits) {
		d.values[digit] = uint32(value)
	}
	return zlib.NewReader(d)
}

// A decoder reads lines in base 85. It takes any other byte for a zero, which the content's ID shows up.
type decoder struct {
	rest   []byte
	ready  bytes.Buffer
	values [256]uint32
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.ready.Len() == 0 {
		var line []byte
		if line, d.rest, _ = bytes.Cut(d.rest, []byte("\n")); len(line) == 0 {
			return 0, io.EOF
		}
		length := strings.IndexByte(lengths, line[0]) + 1
		if length == 0 || len(line) != 1+(length+3)/4*5 {
			return 0, errMalformed
		}
		for group := range slices.Chunk(line[1:], 5) {
			var n uint32
			for _, digit := range group {
				n = n*85 + d.values[digit]
			}
			d.ready.Write(binary.BigEndian.AppendUint32(d.ready.AvailableBuffer(), n))
		}
		d.ready.Truncate(length)
	}
	return d.ready.Read(p)
}
