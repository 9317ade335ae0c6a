package serve

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/service"
)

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
// spool, so that a bad item is refused at once and a slow client holds no memory. Then the service
// reads the items from the spool.
func (c *call) readBatch(req *client.AppendRequest) error {
	if c.r.ContentLength > maxBatchBody {
		return bodyError(&http.MaxBytesError{Limit: maxBatchBody})
	}
	spool := c.ticket.BodySpool()
	b := &batchChecker{call: c, req: req, source: io.TeeReader(c.body(maxBatchBody), spool)}
	if err := c.ticket.ReceiveBatch(b.receive); err != nil || b.count == 0 {
		return err
	}
	if err := c.ticket.ReserveBatch(c.r.Context(), b.count, b.size); err != nil {
		return err
	}
	if b.size <= smallBatch {
		return json.UnmarshalRead(spool.Reader(), req)
	}
	c.service = c.service.WithInputs(func(take func([]client.Input) error) error { return readItems(spool.Reader(), take) })
	return nil
}

// readItems hands take the items of a request that is known to be sound, a few at a time.
func readItems(request io.Reader, take func([]client.Input) error) error {
	var (
		group   []client.Input
		size    int
		refusal error
	)
	items := json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *[]client.Input) error {
		return eachItem(d, func(item client.Input) error {
			if group, size = append(group, item), size+len(item.Directive); size >= smallBatch {
				refusal, group, size = take(group), nil, 0
			}
			return refusal
		})
	})
	err := json.UnmarshalRead(bufio.NewReaderSize(request, readAhead), new(client.AppendRequest), json.WithUnmarshalers(items))
	if err != nil {
		return cmp.Or(refusal, err)
	}
	return take(group)
}

// eachItem takes the place of decoding the array of items.
func eachItem(d *jsontext.Decoder, use func(client.Input) error) error {
	if d.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		var item client.Input
		if err = json.UnmarshalDecode(d, &item); err == nil {
			err = use(item)
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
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

func (b *batchChecker) items(d *jsontext.Decoder, _ *[]client.Input) error {
	return eachItem(d, func(item client.Input) error {
		if b.count++; b.count > fence.MaxBatchItems {
			return errLongArray
		}
		if b.pending = append(b.pending, item); len(b.pending) < maxPending {
			return nil
		}
		b.refusal = b.check()
		return b.refusal
	})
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
