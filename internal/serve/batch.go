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
	"github.com/irin/irin/internal/service"
)

const (
	maxBatchBody = fence.MaxBatchBytes + 32<<20 // the batch, and each item's wrapping
	smallBatch   = 1 << 20                      // what is read whole, like any other body
	maxItem      = fence.MaxReply + 16<<10
	// readAhead is how much of a batch is read before its items are checked, on all cores.
	readAhead  = 128 << 10
	maxPending = 512
	// A batch takes so many times its size in memory, and so much for each item besides.
	batchFactor = 8
	perItem     = 16 << 10
)

var errLongItem = fault.Errorf(fault.TooLarge, "an item of the batch is over the limit of 1 MiB")

// readBatch reads a large batch an item at a time, so that a bad item is refused as it arrives.
// The good ones wait in a spool, and so a slow client never has the server's one turn at a batch.
func (x *exchange) readBatch(req *client.AppendRequest) error {
	if x.r.ContentLength > maxBatchBody {
		return bodyError(&http.MaxBytesError{Limit: maxBatchBody})
	}
	b := &batch{x: x, req: req, checked: spool{x: x, refusable: true}}
	defer b.checked.discard()
	if err := b.receive(); err != nil {
		return err
	}
	size, budget := batchFactor*b.checked.size+perItem*int64(b.count), largeBodies
	if size > budgetSize[largeBodies] {
		budget = batches
	}
	if err := x.bodyRoom.reserve(x.r.Context(), budget, size); err != nil {
		return err
	}
	if budget == batches {
		x.bodyRoom.onRelease = raiseHeapLimit(2 * size)
	}
	return b.load()
}

// A batch is an append on its way in.
type batch struct {
	x       *exchange
	req     *client.AppendRequest // without its items
	body    io.Reader
	decoder *jsontext.Decoder
	read    int64 // bytes of the body

	pending []client.Input
	checked spool
	count   int
	refusal error // what stopped the reading, other than the JSON
}

func (b *batch) receive() error {
	var stream share
	if !stream.take(b.x.server.streams, b.x.holder, 1) {
		return errBusy
	}
	defer stream.release()
	b.body = b.x.body(maxBatchBody)
	buffered := bufio.NewReaderSize(b, readAhead)
	b.decoder = jsontext.NewDecoder(buffered)
	err := json.UnmarshalDecode(b.decoder, b.req, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(b.items)))
	if b.read == 0 && b.x.bodyRead {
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
func (b *batch) items(d *jsontext.Decoder, _ *[]client.Input) error {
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
func (b *batch) Read(p []byte) (n int, err error) {
	if b.refusal == nil && b.decoder != nil && b.read-b.decoder.InputOffset() > maxItem {
		b.refusal = errLongItem
	}
	if b.refusal = cmp.Or(b.refusal, b.check()); b.refusal != nil {
		return 0, b.refusal
	}
	n, err = b.body.Read(p[:min(len(p), readAhead)])
	if b.read += int64(n); !errors.Is(err, io.EOF) {
		b.refusal = err
	}
	return n, err
}

// check moves the pending items to the spool, unless one is bad.
func (b *batch) check() error {
	items, scope := b.pending, b.req.Scope
	if b.pending = nil; len(items) == 0 {
		return nil
	}
	if err := scope.LimitTo(b.x.token); err != nil {
		return err
	}
	var cost service.Cost
	for _, item := range items {
		cost.Base += batchFactor * int64(len(item.Directive)+len(item.Place))
	}
	if err := b.x.reserve(b.x.r.Context(), cost, 0); err != nil {
		return err
	}
	defer b.x.answerRoom.Release()
	if err := b.x.ops.CheckItems(items, scope); err != nil {
		return err
	}
	data, err := json.Marshal(items)
	if err == nil {
		_, err = b.checked.Write(data)
	}
	return err
}

// load reads the items back from the spool, which holds a row of arrays.
func (b *batch) load() error {
	decoder := jsontext.NewDecoder(b.checked.reader())
	b.req.Items = make([]client.Input, 0, b.count)
	for len(b.req.Items) < b.count {
		var items []client.Input
		if err := json.UnmarshalDecode(decoder, &items); err != nil {
			return err
		}
		b.req.Items = append(b.req.Items, items...)
	}
	return nil
}

// blank takes only what may follow a JSON value.
type blank struct{}

func (blank) Write(p []byte) (int, error) {
	if len(bytes.TrimLeft(p, " \t\r\n")) > 0 {
		return 0, fault.Errorf(fault.Code(fence.MalformedJSON), "the request is not valid JSON: something follows its object")
	}
	return len(p), nil
}
