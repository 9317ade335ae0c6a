package secret

import (
	"bytes"
	"errors"
	"io"
	"math"
)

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
