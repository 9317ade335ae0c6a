package admission

import (
	"bytes"
	"context"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/gc"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

const (
	tinyBody = 2 << 10 // a request's slot pays for a body of this size
	// SmallBody is the most that a body may have, and not queue with the large ones.
	SmallBody = 64 << 10
	// A body takes up to decodeFactor times its size while it is decoded, and keptFactor times after.
	decodeFactor, keptFactor = 16, 4
	// BatchFactor is how many times its size a batch takes, besides perItem for each item.
	BatchFactor, perItem = 8, 16 << 10
	// maxOrdinary is the most that an answer may take outside the budget for bulk.
	maxOrdinary = 2 << 20
)

// A Ticket is what one request has been admitted to. It implements [service.Memory]. The zero Ticket
// holds nothing, and serves for the few bytes that are answered without a token.
type Ticket struct {
	// RenewalOnly says that the request has one of the slots that are kept for renewing leases.
	RenewalOnly bool

	controller   *Controller
	caller       *caller
	cancel       context.CancelCauseFunc
	body, answer reservation
	bodySize     int64
	bodySpool    *Spool
	restoreHeap  func() // nil unless the collector was set for a huge batch
	cleanups     []func()
}

// Admit gives a request a slot, and a context that ends if its token is revoked. Then interrupt is
// called too, to end any read or write. The ticket must be closed.
func (c *Controller) Admit(
	ctx context.Context, token client.Token, as *service.Local, budget service.Budget, interrupt func(),
) (context.Context, *Ticket, error) {
	caller := c.callerOf(token, as)
	t := &Ticket{controller: c, caller: caller, body: reservation{groups: caller.groups()}, answer: reservation{groups: caller.groups()}}
	if t.RenewalOnly = !t.hold(c.slots, 1); t.RenewalOnly && (budget != service.Renewals || !t.hold(c.renewalSlots, 1)) {
		return nil, nil, ErrBusy
	}
	caller.underWay.Add(1)
	setUnusedSince(ctx, time.Time{})
	ctx, t.cancel = context.WithCancelCause(ctx)
	interrupted := make(chan struct{})
	stop := context.AfterFunc(caller.live, func() {
		defer close(interrupted)
		t.cancel(client.ErrUnauthorized)
		interrupt()
	})
	t.onClose(func() {
		if !stop() {
			<-interrupted // or it could reach the connection's next request
		}
		t.cancel(nil)
		caller.underWay.Add(-1)
		setUnusedSince(ctx, time.Now())
	})
	return ctx, t, nil
}

func (t *Ticket) onClose(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

// hold takes n of a quota until the ticket is closed.
func (t *Ticket) hold(q *quota, n int64) bool {
	ok := q.take(t.caller, n)
	if ok {
		t.onClose(func() { q.add(-n, t.caller.groups()...) })
	}
	return ok
}

// Close gives back all that the request holds.
func (t *Ticket) Close() {
	t.ReleaseBody()
	t.Release()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

// Revoked reports whether the request's token has been found revoked since it was admitted.
func (t *Ticket) Revoked() bool { return t.caller != nil && t.caller.live.Err() != nil }

// ReserveBody waits for the memory to decode a body of the size.
func (t *Ticket) ReserveBody(ctx context.Context, size int64) error {
	switch t.bodySize = size; {
	case size > SmallBody:
		return t.body.replace(ctx, largeBodies, decodeFactor*size)
	case size > tinyBody:
		return t.body.replace(ctx, smallBodies, decodeFactor*size)
	}
	return nil
}

// ReceiveBatch calls receive, unless too many batches are on their way in.
func (t *Ticket) ReceiveBatch(receive func() error) error {
	if !t.controller.batches.take(t.caller, 1) {
		return ErrBusy
	}
	defer t.controller.batches.add(-1, t.caller.groups()...)
	return receive()
}

// ReserveBatch waits for the memory to decode and stage so many items, of size bytes in all.
func (t *Ticket) ReserveBatch(ctx context.Context, items int, size int64) error {
	most := BatchFactor*size + perItem*int64(items)
	if most <= budgetSize[largeBodies] {
		return t.body.replace(ctx, largeBodies, most)
	}
	if err := t.body.replace(ctx, hugeBatch, most); err != nil {
		return err
	}
	limit, resume := debug.SetMemoryLimit(-1), gc.Pace(size)
	debug.SetMemoryLimit(max(limit, limit+most)) // the sum may overflow
	t.restoreHeap = func() {
		debug.SetMemoryLimit(limit)
		resume()
	}
	return nil
}

// BodySpool returns a spool for a body that is read again while its request is worked on. [Ticket.ReleaseBody] discards it.
func (t *Ticket) BodySpool() *Spool {
	t.bodySpool = &Spool{Ticket: t, Refusable: true}
	return t.bodySpool
}

// ReleaseBody gives up the body's memory, once nothing refers to what was decoded from it.
func (t *Ticket) ReleaseBody() {
	if t.restoreHeap != nil {
		t.restoreHeap()
	}
	if t.bodySpool != nil {
		t.bodySpool.Discard()
	}
	t.body.release()
	t.bodySize, t.restoreHeap, t.bodySpool = 0, nil, nil
}

// Admit waits for the memory of an operation's answer. An operation that may last for a minute first
// moves its body from the budget to a quota, so that no other body queues behind it.
func (t *Ticket) Admit(ctx context.Context, cost service.Cost, traits client.Traits) error {
	c := t.controller
	switch {
	case traits.WaitMS != nil && *traits.WaitMS > 0:
		*traits.WaitMS = min(*traits.WaitMS, client.MaxWait.Milliseconds())
		if !t.hold(c.longPolls, 1+t.bodySize/tinyBody) {
			return ErrBusy
		}
		t.becomeLongPoll()
	case cost.Budget != service.Gated || t.bodySize <= tinyBody:
	case t.hold(c.gatedBodies, keptFactor*t.bodySize):
		t.ReleaseBody()
	case t.bodySize > SmallBody: // a small one can stay in its budget, of which no tenant has all
		return ErrBusy
	}
	size := cost.Size(traits)
	if size > maxOrdinary {
		cost.Budget = service.Bulk
	}
	err := t.answer.replace(ctx, cost.Budget, size)
	// This is asked before the work, since the answer to a write cannot be refused after it.
	if err == nil && size > maxSpoolMemory && c.spoolDisk.overdrawn(t.caller) {
		return ErrBusy
	}
	return err
}

func (t *Ticket) becomeLongPoll() {
	t.ReleaseBody()
	// Its slot no longer counts against its token or tenant, so that a pool's polls never crowd out its acks.
	slots, caller := t.controller.slots, t.caller
	slots.add(-1, caller.token, caller.tenant)
	stop := context.AfterFunc(t.controller.stopping, func() { t.cancel(fault.Errorf(fault.Unavailable, "the server is shutting down")) })
	t.onClose(func() {
		stop()
		slots.add(1, caller.token, caller.tenant)
	})
}

// Release gives up the answer's memory.
func (t *Ticket) Release() { t.answer.release() }

// Acquire waits to have the answer's memory again.
func (t *Ticket) Acquire(ctx context.Context) error { return t.answer.acquire(ctx) }

// A spool is in memory always up to the first size, and up to the second while there is some to spare.
const minSpoolMemory, maxSpoolMemory = 4 << 10, 512 << 10

// A Spool holds a body or an answer while it waits for its client. What does not fit in memory is
// in a file with no name, of which nothing is left however the request or the server ends.
type Spool struct {
	Ticket *Ticket
	// Refusable says that a write fails past the quota of the disk. An answer's must not, as its work is done.
	Refusable bool

	size         int64
	data         []byte
	file         *os.File
	memory, disk int64 // what it has taken of each
}

func (s *Spool) Write(p []byte) (_ int, err error) {
	c, caller := s.Ticket.controller, s.Ticket.caller
	if s.size += int64(len(p)); s.file == nil {
		if s.size <= minSpoolMemory || s.takeMemory() {
			s.data = append(s.data, p...)
			return len(p), nil
		}
		if s.file, err = durable.Nameless(); err == nil {
			_, err = s.file.Write(s.data)
		}
		if s.freeMemory(); err != nil {
			return 0, err
		}
	}
	if !s.Refusable {
		c.spoolDisk.add(s.size-s.disk, caller.groups()...)
	} else if !c.spoolDisk.take(caller, s.size-s.disk) {
		return 0, ErrBusy
	}
	s.disk = s.size
	return s.file.Write(p)
}

func (s *Spool) takeMemory() bool {
	ok := s.size <= maxSpoolMemory && s.Ticket.controller.spoolMemory.TryAcquire(s.size-s.memory)
	if ok {
		s.memory = s.size
	}
	return ok
}

func (s *Spool) freeMemory() {
	if s.memory > 0 {
		s.Ticket.controller.spoolMemory.Release(s.memory)
	}
	s.data, s.memory = nil, 0
}

// Size returns how many bytes have been written.
func (s *Spool) Size() int64 { return s.size }

// Reader reads them from the start.
func (s *Spool) Reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.data)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

// Discard frees the spool.
func (s *Spool) Discard() {
	if s.freeMemory(); s.file != nil {
		s.Ticket.controller.spoolDisk.add(-s.disk, s.Ticket.caller.groups()...)
		_ = s.file.Close()
	}
}
