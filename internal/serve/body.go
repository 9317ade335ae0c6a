package serve

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// The sizes of a JSON body.
const (
	tinyBody  = 2 << 10 // what a request's place covers
	smallBody = 64 << 10
	maxBody   = 8 << 20
)

// read returns the body, once all of it has come and there is memory to decode it.
func (x *exchange) read() ([]byte, error) {
	if x.r.ContentLength > maxBody {
		return nil, bodyError(&http.MaxBytesError{Limit: maxBody})
	}
	body := spool{x: x, refusable: true}
	defer body.discard()
	piece := int64(16 << 10)
	if x.r.ContentLength >= 0 {
		piece = min(piece, x.r.ContentLength+1)
	}
	_, err := io.CopyBuffer(&body, x.body(maxBody), make([]byte, piece))
	switch x.bodySize = body.size; {
	case err != nil:
	case body.size > smallBody:
		err = x.bodyRoom.reserve(x.r.Context(), largeBodies, bodyFactor*body.size)
	case body.size > tinyBody:
		err = x.bodyRoom.reserve(x.r.Context(), smallBodies, bodyFactor*body.size)
	}
	if err != nil {
		return nil, err
	}
	return body.bytes()
}

// decode reads a JSON body. An empty one is an empty object.
func (x *exchange) decode(v any, options ...json.Options) error {
	data, err := x.read()
	if err != nil || len(data) == 0 {
		return err
	}
	if len(data) > smallBody {
		options = append(options, shortArrays)
	}
	if err := json.Unmarshal(data, v, options...); err != nil {
		return malformed(err)
	}
	return nil
}

var errLongArray = fault.Errorf(fault.TooLarge, "an array is over the limit of 100,000 items")

// shortArrays stops decoding at too long an array, since the three bytes of "{}," make a whole struct.
var shortArrays = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ any) error {
	if kind, n := d.StackIndex(d.StackDepth()); kind == '[' && n >= fence.MaxBatchItems {
		return errLongArray
	}
	return errors.ErrUnsupported
}))

// malformed says where a request is wrong, and never quotes a value, which may be a handle.
func malformed(err error) error {
	if errors.Is(err, errLongArray) {
		return errLongArray
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.Errorf(fault.Code(fence.MalformedJSON), "the request is not valid JSON, at byte %d", syntax.ByteOffset)
	}
	where := "as a whole"
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		where = "at " + strconv.QuoteToASCII(text.Clip(string(semantic.JSONPointer), 80))
	}
	return fault.Errorf(fault.Usage, "the request has an unknown member, or one of the wrong type, %s", where)
}
