package server

import (
	"context"
	"math"
	"runtime/debug"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/internal/api"
)

// A request has memory only while the server works on it: a body or an answer that waits for its
// client is in a spool. So requests can queue for memory, and no slow client holds up the queue.

// A Budget is a part of the server's memory. Each has its own queue, so that cheap requests never
// wait behind costly ones.
type Budget int

// The budgets.
const (
	Ordinary Budget = iota // answers of a few rows
	Renewals               // answers to the requests that keep a lease
	Gated                  // answers that may wait for the gate's command
	Bulk                   // any answer that may take over maxOrdinary
	smallBodies
	largeBodies
	batches // of which one is worked on at a time, whatever its size
	budgets
)

var budgetSize = [budgets]int64{
	Ordinary: 20 << 20, Renewals: 12 << 20, Gated: 16 << 20, Bulk: 40 << 20,
	smallBodies: 12 << 20, largeBodies: 40 << 20, batches: 1,
}

const (
	// maxRow is the memory of a row with the largest directive, account, run and verdict.
	maxRow      = 192 << 10
	maxOrdinary = 2 << 20
	// bodyFactor is how many times its size a body may take once decoded.
	bodyFactor = 16
	queueTime  = 20 * time.Second
)

// A Cost is the most memory that an operation's answer may take.
type Cost struct {
	Budget Budget
	Base   int64
	// Each is for every item that the request asks for, up to MaxItems of them.
	Each     int64
	MaxItems int
}

// An account queues for each budget: for all of it, or for a token's or a tenant's part.
type account [budgets]*semaphore.Weighted

// The parts of a budget, in quarters, that one token, one tenant and all of them may have or queue for.
const (
	tokenQuarters  = 2
	tenantQuarters = 3
	allQuarters    = 4
)

func part(b Budget, quarters int64) int64 { return max(1, budgetSize[b]*quarters/allQuarters) }

func newAccount(quarters int64) *account {
	var a account
	for b := range budgets {
		a[b] = semaphore.NewWeighted(part(b, quarters))
	}
	return &a
}

// A room is a request's part of one budget. It implements [ops.Room].
type room struct {
	holder  *holder
	budget  Budget
	size    int64
	passed  int // how many of its queues it has come through
	onLeave func()
}

// queue returns the token's queue, the tenant's or everybody's. A request that is larger than the
// part takes all of it.
func (r *room) queue(i int) (*semaphore.Weighted, int64) {
	accounts := [...]*account{r.holder.token, r.holder.tenant, r.holder.all}
	quarters := [...]int64{tokenQuarters, tenantQuarters, allQuarters}
	return accounts[i][r.budget], min(r.size, part(r.budget, quarters[i]))
}

// reserve gives up the room, and waits for another.
func (r *room) reserve(ctx context.Context, b Budget, size int64) error {
	r.Leave()
	r.budget, r.size = b, size
	return r.Enter(ctx)
}

func (r *room) Enter(ctx context.Context) error {
	const queues = 3
	for ; r.passed < queues; r.passed++ {
		queue, n := r.queue(r.passed)
		if err := acquire(ctx, queue, n); err != nil {
			r.Leave()
			return err
		}
	}
	return nil
}

func (r *room) Leave() {
	if r.onLeave != nil {
		r.onLeave()
		r.onLeave = nil
	}
	for ; r.passed > 0; r.passed-- {
		queue, n := r.queue(r.passed - 1)
		queue.Release(n)
	}
}

func acquire(ctx context.Context, queue *semaphore.Weighted, n int64) error {
	if queue.TryAcquire(n) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, queueTime, errBusy)
	defer cancel()
	if queue.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	return nil
}

var errBusy = api.Errorf(api.Unavailable, "the server has as many requests as it takes")

// reserve waits for the memory of an answer with so many items.
func (x *exchange) reserve(ctx context.Context, cost Cost, items int) error {
	size := cost.Base + cost.Each*int64(min(max(items, 0), cost.MaxItems))
	if size <= maxOrdinary {
		return x.answerRoom.reserve(ctx, cost.Budget, size)
	}
	err := x.answerRoom.reserve(ctx, Bulk, size)
	// This is asked before the work, since the answer to a write cannot be refused after it.
	if err == nil && x.server.spooled.overdrawn(x.holder) {
		return errBusy
	}
	return err
}

// limitHeap has the collector keep garbage within what the budgets and the connections leave of
// 256 MB. It yields to GOMEMLIMIT.
func limitHeap(maxRequests int) {
	const heapLimit, perPlace = 184 << 20, 64 << 10
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(heapLimit + perPlace*int64(max(0, maxRequests-DefaultMaxRequests)))
	}
}

// raiseHeapLimit makes way for a batch, until restore is called.
func raiseHeapLimit(by int64) (restore func()) {
	before := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(max(before, before+by))
	return func() { debug.SetMemoryLimit(before) }
}
