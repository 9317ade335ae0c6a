package sandbox

import (
	"bufio"
	"encoding/binary"
	"io"
)

// The wire carries varints, and strings and lists behind their lengths. JSON would damage
// arguments and paths that are not UTF-8, and gob would slow the start of every process.
// Both ends are the same executable, so there are no versions.

type message interface{ encode(*encoder) }

func writeMessage(w io.Writer, m message) error {
	var e encoder
	m.encode(&e)
	_, err := w.Write(e.buf)
	return err
}

type encoder struct{ buf []byte }

func (e *encoder) int64(n int64) { e.buf = binary.AppendVarint(e.buf, n) }

func (e *encoder) int(n int) { e.int64(int64(n)) }

func (e *encoder) bool(b bool) {
	if b {
		e.int(1)
	} else {
		e.int(0)
	}
}

func (e *encoder) string(s string) {
	e.int(len(s))
	e.buf = append(e.buf, s...)
}

func (e *encoder) strings(list []string) {
	e.int(len(list))
	for _, s := range list {
		e.string(s)
	}
}

// A decoder keeps its first error, and returns zero values from then on.
type decoder struct {
	r   *bufio.Reader
	err error
}

func newDecoder(r io.Reader) *decoder { return &decoder{r: bufio.NewReader(r)} }

func (d *decoder) int64() int64 {
	if d.err != nil {
		return 0
	}
	n, err := binary.ReadVarint(d.r)
	if d.err = err; err != nil {
		return 0
	}
	return n
}

func (d *decoder) int() int { return int(d.int64()) }

func (d *decoder) bool() bool { return d.int() != 0 }

func (d *decoder) string() string {
	buf := make([]byte, d.int())
	if d.err == nil {
		_, d.err = io.ReadFull(d.r, buf)
	}
	return string(buf)
}

func (d *decoder) strings() []string {
	var list []string
	for range d.int() {
		list = append(list, d.string())
	}
	return list
}
