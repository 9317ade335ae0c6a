package service

import (
	"cmp"
	"context"
	"reflect"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
)

// A batch runs each call's usual handler, and has them share one transaction. A handler that comes to its own
// transaction leaves that step with the batch, and waits inside [batchCall.join] while the later handlers get as far.
// The steps then run in order, and the handlers finish. So what a handler does before the lock, such as checking a
// signature, is still done outside it, and what it does afterwards is still done only after the flush.

func init() { handle(client.SendBatch.Op, Cost{}, (*Local).sendBatch) }

// perCall is the memory for a waiting handler's stack, or for the problem that answers a call.
const perCall = 16 << 10

// ErrManyCalls refuses a batch as a whole.
var ErrManyCalls = fault.Errorf(fault.TooLarge, "the batch is over the limit of %d calls", client.MaxBatchCalls).WithHint("Send it in parts.")

// errNotMade is not temporary: whoever sent the whole batch again would repeat the calls that were made.
var errNotMade = fault.Errorf(fault.Conflict, "the call was not made, because a write before it added no record").
	WithHint("Send it again in another request.")

func sendAlone(what string) error {
	return fault.Errorf(fault.Usage, "%s cannot be part of a batch", what).WithHint("Nothing was changed. Send it alone.")
}

type batch struct {
	*Local
	ctx       context.Context //nolint:containedctx // A batch lasts for one request.
	dependent bool
	calls     []*batchCall
	writes    []*batchCall // those of the calls that are

	started  int  // how many of the calls
	finished bool // the transaction has been tried
	repeat   bool // it found that the batch was made before
	failure  error

	ahead    lookahead
	tx       *store.Tx
	lastSeq  int64      // of the batch's records
	lastHash chain.Hash // of that line, before any seal
}

type batchCall struct {
	client.CallResult
	batch   *batch
	op      *client.Spec
	request any
	local   *Local // nil if the call was refused

	step    func(*store.Tx) error // nil until its handler comes to the store
	stepErr error
	made    access.Span
}

func (l *Local) sendBatch(ctx context.Context, req client.BatchRequest) (out client.BatchAnswer, err error) {
	switch n := len(req.Calls); {
	case n == 0:
		return out, fault.Errorf(fault.OutOfRange, "the batch has no calls")
	case n > client.MaxBatchCalls:
		return out, ErrManyCalls
	}
	b := &batch{Local: l, ctx: ctx, dependent: req.Dependent}
	for _, call := range req.Calls {
		b.add(call)
	}
	if err := b.reserveMemory(); err != nil {
		return out, err
	}
	if b.proceed(); b.failure == nil && b.repeat {
		b.failure = b.answerRepeat()
	}
	if b.failure != nil {
		return out, b.failure
	}
	for _, c := range b.calls {
		out.Results = append(out.Results, c.result())
	}
	return out, nil
}

// add authorises a call as if it had come alone.
func (b *batch) add(call client.Call) {
	c := &batchCall{batch: b, op: client.Named(call.Op), request: call.Request}
	b.calls = append(b.calls, c)
	if c.op == nil {
		c.Err = fault.Errorf(fault.NotFound, "there is no operation %+.80q", call.Op).WithHint("Give its path without /v1/, such as outbox/ack.")
		return
	}
	if c.op.Effect == client.Writes {
		b.writes = append(b.writes, c)
	}
	if c.Err = b.check(c.op, call); c.Err != nil {
		return
	}
	if c.local, c.Err = b.authorize(c.op, call.Request); c.Err == nil {
		c.Answer = reflect.New(c.op.Answer).Interface()
		c.local.store.batched, c.local.once = c, b.once.forCall(len(b.calls))
	}
}

func (b *batch) check(op *client.Spec, call client.Call) error {
	if token := b.store.token; token != nil {
		if err := op.Access.CheckRole(describeToken(*token)); err != nil {
			return err
		}
	}
	switch wait := client.Inspect(call.Request).WaitMS; {
	case !op.Batchable():
		return sendAlone(op.Name())
	case call.Malformed != nil:
		return call.Malformed
	case reflect.TypeOf(call.Request) != reflect.PointerTo(op.Request):
		return fault.Errorf(fault.Usage, "the request of %s must be a *%v", op.Name(), op.Request)
	case wait != nil && *wait > 0:
		return sendAlone("a call that waits")
	}
	return nil
}

// reserveMemory takes at once all that the calls would have taken alone. That also bounds how long the lock is held.
// Calls whose answers are cut to an ID and a status have their rows one after another, and so share that memory.
func (b *batch) reserveMemory() error {
	own := perCall * int64(len(b.calls))
	var cut, shared int64
	for _, c := range b.calls {
		if c.local == nil {
			continue
		}
		if size := CostOf(c.op).Size(client.Inspect(c.request)); c.local.minimal && c.op.DropsRows() {
			cut, shared = cut+size, max(shared, size)
		} else {
			own += size
		}
	}
	switch {
	case own+cut > MaxAnswer:
		return fault.Errorf(fault.TooLarge, "the answers to the batch could take over %d MiB", MaxAnswer>>20).
			WithHint("Send it in parts, or ask for fewer rows.")
	case b.store.memory == nil:
		return nil
	}
	return b.store.memory.Admit(b.ctx, Cost{Base: own + shared}, client.Traits{})
}

// proceed starts the handlers that have not been started, and then runs the transaction if that has not been.
func (b *batch) proceed() {
	for b.started < len(b.calls) && b.ctx.Err() == nil {
		c := b.calls[b.started]
		if b.started++; c.local != nil {
			c.finish(c.local.perform(b.ctx, c.op, c.request, c.Answer))
		}
	}
	if b.finished {
		return
	}
	if b.finished = true; len(b.writes) == 0 {
		b.failure = b.store.View(b.transact)
	} else {
		b.failure = b.store.updateWithoutKey(b.transact)
	}
}

// join returns once the step has run in the batch's transaction, and that is flushed. A call has only one.
func (c *batchCall) join(step func(*store.Tx) error) error {
	if c.step != nil {
		return sendAlone("a call that needs a second transaction")
	}
	c.step = step
	c.batch.proceed()
	return cmp.Or(c.batch.failure, c.stepErr)
}

func (b *batch) transact(tx *store.Tx) (err error) {
	if b.repeat, err = b.recall(tx); err != nil {
		return err
	}
	stopped := false
	b.ahead = lookahead{}
	for _, c := range b.calls {
		if c.local != nil && c.local.once != nil {
			c.local.once.first = !c.wrote()
		}
		switch {
		case c.step == nil:
		case c.wrote():
			c.stepErr = errRepeat
		case stopped:
			c.stepErr = errNotMade
		case len(b.writes) == 0:
			c.stepErr = c.step(tx)
		default:
			c.stepErr = tx.Try(c.try)
		}
		stopped = stopped || b.dependent && !c.wrote() && (c.op == nil || c.op.Effect == client.Writes)
	}
	if err := context.Cause(b.ctx); err != nil || b.repeat {
		return err
	}
	err = b.note(tx)
	b.tx, b.lastSeq, b.lastHash = tx, tx.Next()-1, tx.Tip().Hash
	return err
}

func (c *batchCall) wrote() bool { return c.made.End > c.made.First }

// try runs the call's step. A read may add nothing, and nor may any call when the batch is a repeat.
func (c *batchCall) try(tx *store.Tx) error {
	first := tx.Next()
	if err := c.step(tx); err != nil || tx.Next() == first {
		return err
	}
	if c.batch.repeat || c.op.Effect != client.Writes {
		return notMadeBefore(c.op)
	}
	c.made = access.Span{First: first, End: tx.Next()}
	return nil
}

func (c *batchCall) finish(err error) {
	if c.Err = err; c.local.minimal {
		client.Minimize(c.Answer)
	}
}

func (c *batchCall) result() client.CallResult {
	if c.Err != nil {
		return client.CallResult{Err: c.Err}
	}
	if run, b := runIn(c.Answer), c.batch; run != nil && b.tx != nil && run.ClaimHash == b.lastHash {
		if sealed := b.tx.Added(b.lastSeq); sealed != nil {
			run.ClaimHash = sealed.Hash
		}
	}
	return c.CallResult
}

// runIn returns the run that an answer shows, which an earlier call of the batch may have opened.
func runIn(answer any) *client.Run {
	switch a := answer.(type) {
	case *client.Entry:
		return a.Row.Run
	case *client.RunRow:
		return &a.Run
	}
	return nil
}
