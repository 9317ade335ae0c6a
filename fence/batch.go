package fence

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/base/text"
)

// Limits on input, which count its bytes as UTF-8.
const (
	MaxReply      = 1 << 20 // a model's reply, and any one object as it is written
	MaxBatchItems = 100_000
	MaxBatchBytes = 256 << 20
)

// An Item is one JSON object of the input. It is well formed, and has passed no other check.
type Item struct {
	Place Place
	Data  []byte
}

// A Batch gathers the JSON objects of one or more files under one set of limits.
// The zero Batch is ready to use.
type Batch struct {
	Items []Item
	// MaxObject, if not zero, replaces MaxReply as the limit on one object, for input other than
	// proposals. An object over MaxReply is not searched for duplicate keys, which takes much memory.
	MaxObject int
	// Inspect, if set, is given every item as it is read, a few at a time, and its error ends the
	// reading. So a bad item is refused before all that follows it is held in memory.
	Inspect func([]Item) error

	size                 int
	inspected, freshSize int // how many items Inspect has had, and the bytes of the others
}

// inspectItems and MaxReply bound what one call of Inspect is given.
const inspectItems = 1024

// Read adds the objects in r: one, several in a row, or the one proposal of a model's reply, as
// [ReadReply] finds it. The text is UTF-8, or UTF-16 with a byte order mark. Errors name r as source.
func (b *Batch) Read(source string, r io.Reader) error {
	err := b.read(source, text.Decode(r))
	return cmp.Or(b.inspect(), err) // The items before one that cannot be read may be bad too.
}

func (b *Batch) read(source string, r io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(r, MaxReply+1))
	if err != nil {
		return err
	}
	if len(start) <= MaxReply {
		r = bytes.NewReader(nil) // a terminal would wait for its end a second time
	}
	if isBatch(start) {
		return b.readObjects(source, io.MultiReader(bytes.NewReader(start), r))
	}
	if err := checkReply(source, start); err != nil {
		return err
	}
	reply := scanReply(source, start)
	if reply.brokenBatch && len(reply.escapes) == 0 && startsWithObject(start) {
		return b.readObjects(source, bytes.NewReader(start)) // to name the first bad item
	}
	item, err := reply.proposal()
	if err != nil {
		return err
	}
	return item.Place.Wrap(b.add(item, len(item.Data)))
}

// isBatch reports whether input that begins so is nothing but JSON, or is too long to be a reply.
func isBatch(start []byte) bool {
	if !startsWithObject(start) || len(start) > MaxReply {
		return startsWithObject(start)
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(start), lenient...)
	for {
		if _, err := dec.ReadValue(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func startsWithObject(text []byte) bool { return startsWithAny(bytes.TrimLeft(text, space), "{") }

// Check returns the batch's proposals if every one passes the fence, and else the first refusal.
func (b *Batch) Check(tenant string) ([]Proposal, error) {
	return parallel.Map(b.Items, func(item Item) (Proposal, error) {
		p, err := Check(item.Data, tenant)
		return p, item.Place.Wrap(err)
	})
}

func (b *Batch) readObjects(source string, r io.Reader) error {
	limit := cmp.Or(b.MaxObject, MaxReply)
	tooLong := refuse(TooLarge, "the object goes on for over %d MiB, and a proposal's limit is 64 KiB", limit>>20)
	if limit > MaxReply {
		r = io.TeeReader(r, new(canon.StringGuard))
	}
	in := newStream(r, limit, tooLong, jsontext.AllowDuplicateNames(limit > MaxReply))
	for n := 1; ; n++ {
		object, line, err := in.next()
		if in.ended(err) {
			return nil
		}
		if errors.Is(err, canon.ErrLongString) {
			err = refuse(TooLarge, "%v", err)
		}
		if err == nil && limit > MaxReply && len(object) <= MaxReply {
			err = jsontext.NewDecoder(bytes.NewBuffer(object)).SkipValue()
		}
		place := Place{Source: source, Item: n, Line: line}
		if err == nil {
			err = b.add(Item{Place: place, Data: object.Clone()}, in.taken)
		}
		if err != nil {
			return place.Wrap(malformed(err))
		}
		if b.freshSize >= MaxReply || len(b.Items)-b.inspected >= inspectItems {
			if err := b.inspect(); err != nil {
				return err
			}
		}
	}
}

func (b *Batch) add(item Item, written int) error {
	b.size, b.freshSize = b.size+written, b.freshSize+written
	switch kind := jsontext.Value(item.Data).Kind(); {
	case kind != '{':
		return refuse(MalformedJSON, "expected a JSON object, found %s", value{kind: kind, text: "..."})
	case len(b.Items) == MaxBatchItems:
		return refuse(TooLarge, "the batch is over the limit of 100,000 items")
	case b.size > MaxBatchBytes:
		return refuse(TooLarge, "the batch is over the limit of 256 MiB")
	}
	b.Items = append(b.Items, item)
	return nil
}

func (b *Batch) inspect() error {
	fresh := b.Items[min(b.inspected, len(b.Items)):]
	b.inspected, b.freshSize = len(b.Items), 0
	if b.Inspect == nil || len(fresh) == 0 {
		return nil
	}
	return b.Inspect(fresh)
}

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
