package serve

import (
	"bufio"
	"bytes"
	"cmp"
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
	"github.com/irin/irin/internal/service"
)

const maxBody = 8 << 20

// read returns the body, once all of it has come and there is memory to decode it.
func (c *call) read() ([]byte, error) {
	if c.r.ContentLength > maxBody {
		return nil, bodyError(&http.MaxBytesError{Limit: maxBody})
	}
	body := admission.Spool{Ticket: c.ticket, Refusable: true}
	defer body.Discard()
	piece := int64(16 << 10)
	if c.r.ContentLength >= 0 {
		piece = min(piece, c.r.ContentLength+1)
	}
	if _, err := io.CopyBuffer(&body, c.body(maxBody), make([]byte, piece)); err != nil {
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
	data, err := c.read()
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

const (
	maxBatchBody = fence.MaxBatchBytes + 32<<20 // the batch, and each item's wrapping
	smallBatch   = 1 << 20                      // what is read whole, like any other body
	maxItem      = fence.MaxReply + 16<<10
	// readAhead is how much of a batch is read before its items are checked, on all cores.
	readAhead  = 128 << 10
	maxPending = 512
)

var errLongItem = fault.Errorf(fault.TooLarge, "an item of the batch is over the limit of 1 MiB")

// readBatch reads a large batch twice. As it arrives, its items are checked and it is copied to a
// spool, so that a bad item is refused at once and a slow client holds no memory. Then it is decoded.
func (c *call) readBatch(req *client.AppendRequest) error {
	if c.r.ContentLength > maxBatchBody {
		return bodyError(&http.MaxBytesError{Limit: maxBatchBody})
	}
	spool := admission.Spool{Ticket: c.ticket, Refusable: true}
	defer spool.Discard()
	b := &batchChecker{call: c, req: req, source: io.TeeReader(c.body(maxBatchBody), &spool)}
	if err := c.ticket.ReceiveBatch(b.receive); err != nil || b.count == 0 {
		return err
	}
	if err := c.ticket.ReserveBatch(c.r.Context(), b.count, b.size); err != nil {
		return err
	}
	req.Items = make([]client.Input, 0, b.count)
	return json.UnmarshalDecode(jsontext.NewDecoder(spool.Reader()), req)
}

// A batchChecker checks the items of an append as they arrive, and keeps none.
type batchChecker struct {
	*call
	req      *client.AppendRequest // without its items
	source   io.Reader
	decoder  *jsontext.Decoder
	received int64 // bytes of the body

	pending []client.Input // decoded, and yet to be checked
	count   int            // of the items
	size    int64          // of those that were checked
	refusal error          // what stopped the reading, other than the JSON
}

func (b *batchChecker) receive() error {
	buffered := bufio.NewReaderSize(b, readAhead)
	b.decoder = jsontext.NewDecoder(buffered)
	err := json.UnmarshalDecode(b.decoder, b.req, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(b.items)))
	if b.received == 0 && b.bodyRead {
		return nil // an empty body is an empty object
	}
	if err != nil {
		return cmp.Or(b.refusal, malformed(err))
	}
	rest := io.MultiReader(bytes.NewReader(b.decoder.UnreadBuffer()), buffered)
	b.decoder = nil
	if _, err := io.Copy(blank{}, rest); err != nil {
		return err
	}
	return b.check()
}

// items takes the place of decoding the array of items.
func (b *batchChecker) items(d *jsontext.Decoder, _ *[]client.Input) error {
	if d.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		if b.count++; b.count > fence.MaxBatchItems {
			return errLongArray
		}
		var item client.Input
		if err = json.UnmarshalDecode(d, &item); err == nil {
			b.pending = append(b.pending, item)
		}
		if len(b.pending) == maxPending && err == nil {
			b.refusal = b.check()
			err = b.refusal
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// Read checks the items that have come before it waits for more.
func (b *batchChecker) Read(p []byte) (n int, err error) {
	if b.refusal == nil && b.decoder != nil && b.received-b.decoder.InputOffset() > maxItem {
		b.refusal = errLongItem
	}
	if b.refusal = cmp.Or(b.refusal, b.check()); b.refusal != nil {
		return 0, b.refusal
	}
	n, err = b.source.Read(p[:min(len(p), readAhead)])
	if b.received += int64(n); !errors.Is(err, io.EOF) {
		b.refusal = err
	}
	return n, err
}

// check refuses the first of the pending items that is bad, and forgets them.
func (b *batchChecker) check() error {
	items, scope, before := b.pending, b.req.Scope, b.size
	if b.pending = nil; len(items) == 0 {
		return nil
	}
	if err := scope.LimitTo(b.token); err != nil {
		return err
	}
	for _, item := range items {
		b.size += int64(len(item.Directive) + len(item.Place))
	}
	if err := b.ticket.Admit(b.r.Context(), service.Cost{Base: admission.BatchFactor * (b.size - before)}, client.Traits{}); err != nil {
		return err
	}
	defer b.ticket.Release()
	return b.service.CheckItems(items, scope)
}

// blank takes only what may follow a JSON value.
type blank struct{}

func (blank) Write(p []byte) (int, error) {
	if len(bytes.TrimLeft(p, " \t\r\n")) > 0 {
		return 0, fault.Errorf(fault.Code(fence.MalformedJSON), "the request is not valid JSON: something follows its object")
	}
	return len(p), nil
}
