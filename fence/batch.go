package fence

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/parallel"
	"github.com/irin/irin/internal/text"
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
	// MaxObject, if not zero, replaces MaxReply as the limit on one object, for input other than proposals.
	MaxObject int

	size int
}

// Read adds the objects in r: one, several in a row, or the one in the ```json block of a model's
// reply. The text is UTF-8, or UTF-16 with a byte order mark. Errors name r as source.
func (b *Batch) Read(source string, r io.Reader) error {
	r = text.Decode(r)
	start, err := io.ReadAll(io.LimitReader(r, MaxReply+1))
	if err != nil {
		return err
	}
	place := Place{Source: source}
	block, err := findBlock(place, start)
	if err != nil {
		return err
	}
	if block != nil {
		return b.readBlock(source, block)
	}
	if err := checkOpening(start); err != nil {
		return place.Wrap(err)
	}
	return b.readObjects(Place{Source: source, Line: 1}, io.MultiReader(bytes.NewReader(start), r))
}

// Check returns the batch's proposals if every one passes the fence, and else the first refusal.
func (b *Batch) Check(tenant string) ([]Proposal, error) {
	return parallel.Map(b.Items, func(item Item) (Proposal, error) {
		p, err := Check(item.Data, tenant)
		return p, item.Place.Wrap(err)
	})
}

// checkOpening names the usual reasons why input without a block is not JSON objects either.
func checkOpening(start []byte) error {
	text := bytes.TrimSpace(start)
	switch {
	case bytes.IndexByte(text[:min(2, len(text))], 0) >= 0:
		return refuse(MalformedJSON, "the input begins with a NUL byte, as UTF-16 without a byte order mark does")
	case bytes.HasPrefix(text, []byte("{")):
		return nil
	case len(start) > MaxReply:
		return errLongReply
	case len(text) == 0:
		return refuse(EmptyInput, "there is no input")
	case text[0] == '[' && jsontext.Value(text).IsValid():
		return refuse(MalformedJSON, "expected JSON objects, found an array (jq '.[]' unpacks one)")
	}
	return refuse(MalformedJSON, "the input is neither a JSON object nor a reply with a ```json block")
}

func (b *Batch) readBlock(source string, block *block) error {
	before := len(b.Items)
	place := Place{Source: source, Line: block.line}
	if err := b.readObjects(place, bytes.NewReader(block.text)); err != nil {
		return err
	}
	switch count := len(b.Items) - before; {
	case count == 0:
		return place.Wrap(refuse(EmptyInput, "the ```json block is empty"))
	case count > 1:
		return place.Wrap(refuse(AmbiguousInput, "the ```json block holds %d objects, but may hold one", count))
	}
	return nil
}

func (b *Batch) readObjects(place Place, r io.Reader) error {
	in := &window{r: r, line: place.Line, limit: cmp.Or(b.MaxObject, MaxReply)}
	dec := jsontext.NewDecoder(in)
	for {
		place.Item++
		object, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			place.Line = in.line
			// Inside an object, the decoder reports a failure to read as bad syntax.
			if in.failure != nil && errors.Is(err, in.failure) {
				return place.Wrap(in.failure)
			}
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				place.Line = in.advance(syntax.ByteOffset)
			}
			return place.Wrap(malformed(err))
		}
		from := in.offset
		place.Line = in.advance(dec.InputOffset() - int64(len(object)))
		in.advance(dec.InputOffset())
		if err := b.add(Item{Place: place, Data: object.Clone()}, int(in.offset-from)); err != nil {
			return place.Wrap(err)
		}
	}
}

func (b *Batch) add(item Item, written int) error {
	b.size += written
	switch kind := jsontext.Value(item.Data).Kind(); {
	case kind != '{':
		return refuse(MalformedJSON, "expected a JSON object, found %s", value{kind: kind, text: "..."})
	case written > cmp.Or(b.MaxObject, MaxReply):
		return longObject(cmp.Or(b.MaxObject, MaxReply))
	case len(b.Items) == MaxBatchItems:
		return refuse(TooLarge, "the batch is over the limit of 100,000 items")
	case b.size > MaxBatchBytes:
		return refuse(TooLarge, "the batch is over the limit of 256 MiB")
	}
	b.Items = append(b.Items, item)
	return nil
}

func longObject(limit int) error {
	return refuse(TooLarge, "the object goes on for over %d MiB, and a proposal's limit is 64 KiB", limit>>20)
}

// A window keeps what the decoder has read since the last object, to count its lines and to stop
// an endless object before it fills memory.
type window struct {
	r       io.Reader
	pending bytes.Buffer
	offset  int64
	line    int
	limit   int
	failure error // why it could not read on, other than the end
}

func (w *window) Read(p []byte) (int, error) {
	// The decoder reads only while its object is incomplete, so all that is pending belongs to it.
	if w.pending.Len() > w.limit {
		w.failure = longObject(w.limit)
		return 0, w.failure
	}
	n, err := w.r.Read(p)
	w.pending.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// advance drops the bytes before offset, and returns the line that it is on.
func (w *window) advance(offset int64) int {
	passed := w.pending.Next(int(max(0, offset-w.offset)))
	w.line += bytes.Count(passed, []byte("\n"))
	w.offset += int64(len(passed))
	return w.line
}
