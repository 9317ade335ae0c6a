package fence

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// A stream reads JSON values one at a time, and stops an endless one before it fills memory.
type stream struct {
	dec     *jsontext.Decoder
	r       io.Reader
	limit   int   // on one value, with the space before it
	tooLong error // for a value over the limit
	read    int64
	start   int64 // where the last value ended
	line    int   // the line that it ended on
	taken   int   // its size, with the space before it
	failure error // why r could not be read on, other than its end
}

func newStream(r io.Reader, limit int, tooLong error, options ...jsontext.Options) *stream {
	s := &stream{r: r, limit: limit, tooLong: tooLong, line: 1}
	s.dec = jsontext.NewDecoder(s, options...)
	return s
}

// Read is for the decoder, which reads only while its value is incomplete.
func (s *stream) Read(p []byte) (int, error) {
	remaining := int64(s.limit) + 1 - (s.read - s.start)
	if s.failure == nil && remaining <= 0 {
		s.failure = s.tooLong
	}
	if s.failure != nil {
		return 0, s.failure
	}
	n, err := s.r.Read(p[:min(int64(len(p)), remaining)])
	s.read += int64(n)
	if err != nil && err != io.EOF { // An error that wraps it is a failure, not the end.
		s.failure = err
	}
	return n, err
}

// ended reports whether err is the end of the input, between two values.
func (s *stream) ended(err error) bool { return s.failure == nil && errors.Is(err, io.EOF) }

// next returns a value, which lasts until the next call, and the line on which it begins or breaks.
// The error is io.EOF at the end, the decoder's, the reader's or tooLong.
func (s *stream) next() (value jsontext.Value, line int, err error) {
	s.dec.PeekKind()
	unread := s.dec.UnreadBuffer()
	line = s.line + lineBreaks(unread[:len(unread)-len(bytes.TrimLeft(unread, space))])
	if value, err = s.dec.ReadValue(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			unread = s.dec.UnreadBuffer()
			line = s.line + lineBreaks(unread[:max(0, min(int64(len(unread)), syntax.ByteOffset-s.start))])
		}
		// The decoder may report a failure to read as bad syntax.
		if s.failure != nil && errors.Is(err, s.failure) {
			return nil, line, s.failure
		}
		return nil, line, err
	}
	if s.taken = int(s.dec.InputOffset() - s.start); s.taken > s.limit {
		return nil, line, s.tooLong
	}
	s.start, s.line = s.dec.InputOffset(), line+lineBreaks(value)
	return value, line, nil
}
