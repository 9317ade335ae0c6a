package fence

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/irin/irin/internal/parallel"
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
	size  int
}

// Read adds the objects in r: one, several in a row, or the one in the ```json block of a model's
// reply. The text is UTF-8, or UTF-16 with a byte order mark. Errors name r as source.
func (b *Batch) Read(source string, r io.Reader) error {
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	start, err := io.ReadAll(io.LimitReader(text, MaxReply+1))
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
	return b.readObjects(Place{Source: source, Line: 1}, io.MultiReader(bytes.NewReader(start), text))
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
	in := &window{r: r, line: place.Line}
	dec := jsontext.NewDecoder(in)
	for {
		place.Item++
		object, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			place.Line = in.line
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				place.Line = in.advance(syntax.ByteOffset)
			} else if errors.Is(err, errLongObject) {
				err = errLongObject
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
	case written > MaxReply:
		return errLongObject
	case len(b.Items) == MaxBatchItems:
		return refuse(TooLarge, "the batch is over the limit of 100,000 items")
	case b.size > MaxBatchBytes:
		return refuse(TooLarge, "the batch is over the limit of 256 MiB")
	}
	b.Items = append(b.Items, item)
	return nil
}

var errLongObject = refuse(TooLarge, "the object goes on for over 1 MiB, and a proposal's limit is 64 KiB")

// A window keeps what the decoder has read since the last object, to count its lines and to stop
// an endless object before it fills memory.
type window struct {
	r       io.Reader
	pending bytes.Buffer
	offset  int64
	line    int
}

func (w *window) Read(p []byte) (int, error) {
	// The decoder reads only while its object is incomplete, so all that is pending belongs to it.
	if w.pending.Len() > MaxReply {
		return 0, errLongObject
	}
	n, err := w.r.Read(p)
	w.pending.Write(p[:n])
	return n, err
}

// advance drops the bytes before offset, and returns the line that it is on.
func (w *window) advance(offset int64) int {
	passed := w.pending.Next(int(max(0, offset-w.offset)))
	w.line += bytes.Count(passed, []byte("\n"))
	w.offset += int64(len(passed))
	return w.line
}
