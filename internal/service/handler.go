package service

import (
	"cmp"
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
)

// A handler implements one operation. Each file registers those of its topic.
type handler struct {
	cost Cost
	run  func(l *Local, ctx context.Context, request, answer any) error
	// again answers the repeat of a write.
	again func(l *Local, tx *store.Tx, request, answer any, made access.Span) error
}

var handlers = map[*client.Spec]*handler{}

type (
	// A perform does what a request asks.
	perform[Request, Answer any] func(*Local, context.Context, Request) (Answer, error)
	// A replay answers the repeat of a write from the records that it made the first time.
	replay[Request, Answer any] func(l *Local, tx *store.Tx, req Request, made access.Span) (Answer, error)
)

// handle implements an operation that needs no idempotency key. It does not compile for one that does.
func handle[Request, Answer any](op client.Op[Request, Answer], cost Cost, do perform[Request, Answer]) {
	handlers[op.Spec] = &handler{cost: cost, run: func(l *Local, ctx context.Context, request, answer any) (err error) {
		*answer.(*Answer), err = do(l, ctx, *request.(*Request)) //nolint:forcetypeassert // [client.Op.Do] passes these types.
		return err
	}}
}

// handleWrite implements an operation that adds records.
func handleWrite[Request, Answer any](op client.WriteOp[Request, Answer], cost Cost, do perform[Request, Answer], again replay[Request, Answer]) {
	handle(op.Op, cost, func(l *Local, ctx context.Context, req Request) (Answer, error) {
		answer, err := do(l, ctx, req)
		if !l.mayBeRepeat(err) {
			return answer, err
		}
		// The first request proved the hold, and may have ended its run without a trace, as a release does.
		if hold := l.store.hold; hold != nil {
			hold.checked.Store(true)
		}
		failure := l.store.View(func(tx *store.Tx) error {
			made, conflict := l.madeBefore(tx)
			if made.End != 0 && conflict == nil {
				answer, err = again(l, tx, req, made)
			}
			return conflict
		})
		return answer, cmp.Or(failure, err)
	})
	handlers[op.Spec].again = func(l *Local, tx *store.Tx, request, answer any, made access.Span) (err error) {
		*answer.(*Answer), err = again(l, tx, *request.(*Request), made) //nolint:forcetypeassert // As in [handle].
		return err
	}
}

// CostOf returns the memory that an operation's answer may take.
func CostOf(op *client.Spec) Cost { return handlers[op].cost }

// Do implements [client.Conn]. Every request comes through here, so no caller can leave out a check.
func (l *Local) Do(ctx context.Context, op *client.Spec, request, answer any) error {
	call, err := l.authorize(op, request)
	if err != nil {
		return err
	}
	if memory := l.store.memory; memory != nil {
		cost, traits := CostOf(op), client.Inspect(request)
		if l.inputs != nil {
			traits.Items = cost.MaxItems
		}
		if err := memory.Admit(ctx, cost, traits); err != nil {
			return err
		}
	}
	if op.Effect == client.Writes && l.idempotencyKey != "" {
		if call.once, err = l.newOnce(op, request); err != nil {
			return err
		}
	}
	if err = call.perform(ctx, op, request, answer); err == nil && call.minimal {
		client.Minimize(answer)
	}
	return err
}

// authorize returns the operations as one request may use them, whether it came alone or in a batch.
func (l *Local) authorize(op *client.Spec, request any) (*Local, error) {
	if handlers[op] == nil {
		return nil, fault.Errorf(fault.NotFound, "the operation %s has no handler", op.Path)
	}
	call := *l
	if token := l.store.token; token != nil {
		if err := op.Access.Authorize(describeToken(*token), request); err != nil {
			return nil, err
		}
		if hold := client.Inspect(request).Hold; hold.Handle != "" {
			call.store.hold = &shownHold{Hold: hold}
		}
	}
	call.store.mayAdd, call.store.batched = op.Effect == client.Writes, nil
	call.minimal = l.minimal && call.store.mayAdd
	return &call, nil
}

func (l *Local) perform(ctx context.Context, op *client.Spec, request, answer any) error {
	err := handlers[op].run(l, ctx, request, answer)
	if err == nil && l.store.hold.unchecked() {
		err = l.store.View(func(*store.Tx) error { return nil }) // The handler never came to the store.
	}
	return err
}

// WithMinimalAnswers returns the operations for a caller who wants its writes answered as [client.Minimize] leaves them.
func (l *Local) WithMinimalAnswers() *Local {
	caller := *l
	caller.minimal = true
	return &caller
}
