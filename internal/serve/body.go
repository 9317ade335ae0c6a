package serve

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/admission"
)

const maxBody = 8 << 20

// read returns the body, once all of it has come and there is memory to decode it.
func (c *call) read(limit int64) ([]byte, error) {
	if c.r.ContentLength > limit {
		return nil, bodyError(&http.MaxBytesError{Limit: limit})
	}
	body := admission.Spool{Ticket: c.ticket, Refusable: true}
	defer body.Discard()
	piece := int64(16 << 10)
	if c.r.ContentLength >= 0 {
		piece = min(piece, c.r.ContentLength+1)
	}
	if _, err := io.CopyBuffer(&body, c.body(limit), make([]byte, piece)); err != nil {
		return nil, err
	}
	if err := c.ticket.ReserveBody(c.r.Context(), body.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, body.Size())
	_, err := io.ReadFull(body.Reader(), data)
	return data, err
}

// decode reads a JSON body. An empty one is an empty object.
func (c *call) decode(v any, options ...json.Options) error {
	data, err := c.read(maxBody)
	if err != nil || len(data) == 0 {
		return err
	}
	if len(data) > admission.SmallBody {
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

// A body or an answer is cut when it stands still for stallTime, falls that far behind leastRate,
// or lasts longestTransfer.
const (
	stallTime       = 20 * time.Second
	leastRate       = 16 << 10 // bytes a second
	longestTransfer = 10 * time.Minute
)

// A transfer reads a body, or writes an answer, under those limits.
type transfer struct {
	*call
	source io.Reader // nil for an answer
	began  time.Time
	moved  int64
}

// body returns the request's body, which fails with an [*fault.Error] past a size or if it is too slow.
func (c *call) body(limit int64) io.Reader {
	return &transfer{call: c, source: http.MaxBytesReader(c.w, c.r.Body, limit)}
}

// renew sets the deadline for the next read or write.
func (t *transfer) renew(setDeadline func(time.Time) error) error {
	now := time.Now()
	if t.began.IsZero() {
		t.began = now
	}
	earned := min(stallTime+time.Duration(t.moved)*time.Second/leastRate, longestTransfer)
	_ = setDeadline(now.Add(min(stallTime, earned-now.Sub(t.began))))
	// Asked only now, since that deadline may have replaced the one that a revocation set.
	if t.ticket.Revoked() {
		return client.ErrUnauthorized
	}
	return nil
}

func (t *transfer) Read(p []byte) (int, error) {
	if t.bodyRead {
		return 0, io.EOF
	}
	if err := t.renew(t.deadlines.SetReadDeadline); err != nil {
		return 0, err
	}
	n, err := t.source.Read(p)
	t.moved += int64(n)
	if t.bodyRead = errors.Is(err, io.EOF); t.bodyRead {
		_ = t.deadlines.SetReadDeadline(time.Time{}) // left on, it would end a long poll
	} else if err != nil {
		err = bodyError(err)
	}
	return n, err
}

func bodyError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.Errorf(fault.TooLarge, "the request's body is over the limit of %d MiB", tooLarge.Limit>>20)
	}
	return fault.Errorf(fault.Usage, "the request's body could not be read: %v", err)
}

func (t *transfer) Write(p []byte) (int, error) {
	if err := t.renew(t.deadlines.SetWriteDeadline); err != nil {
		return 0, err
	}
	t.moved += int64(len(p))
	return t.w.Write(p)
}
