package serve

import (
	"context"
	"math"
	"runtime/debug"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// A request has memory only while the server works on it: a body or an answer that waits for its
// client is in a spool. So requests can queue for memory, and no slow client holds up the queue.

// The budgets for bodies, which follow those for answers.
const (
	smallBodies = service.Bulk + 1 + iota
	largeBodies
	batches // of which one is worked on at a time, whatever its size
	budgets
)

var budgetSize = [budgets]int64{
	service.Ordinary: 20 << 20, service.Renewals: 12 << 20, service.Gated: 16 << 20, service.Bulk: service.MaxAnswer,
	smallBodies: 12 << 20, largeBodies: 40 << 20, batches: 1,
}

const (
	// maxOrdinary is the most that an answer may take outside the budget for bulk.
	maxOrdinary = 2 << 20
	// bodyFactor is how many times its size a body may take once decoded.
	bodyFactor = 16
	queueTime  = 20 * time.Second
)

// An account queues for each budget: for all of it, or for a token's or a tenant's part.
type account [budgets]*semaphore.Weighted

// The parts of a budget, in quarters, that one token, one tenant and all of them may have or queue for.
const (
	tokenQuarters  = 2
	tenantQuarters = 3
	allQuarters    = 4
)

func part(b service.Budget, quarters int64) int64 { return max(1, budgetSize[b]*quarters/allQuarters) }

func newAccount(quarters int64) *account {
	var a account
	for b := range budgets {
		a[b] = semaphore.NewWeighted(part(b, quarters))
	}
	return &a
}

// A room is a request's part of one budget.
type room struct {
	holder    *holder
	budget    service.Budget
	size      int64
	passed    int // how many of its queues it has come through
	onRelease func()
}

// queue returns the token's queue, the tenant's or everybody's. A request that is larger than the
// part takes all of it.
func (r *room) queue(i int) (*semaphore.Weighted, int64) {
	accounts := [...]*account{r.holder.token, r.holder.tenant, r.holder.all}
	quarters := [...]int64{tokenQuarters, tenantQuarters, allQuarters}
	return accounts[i][r.budget], min(r.size, part(r.budget, quarters[i]))
}

// reserve gives up the room, and waits for another.
func (r *room) reserve(ctx context.Context, b service.Budget, size int64) error {
	r.Release()
	r.budget, r.size = b, size
	return r.Acquire(ctx)
}

func (r *room) Acquire(ctx context.Context) error {
	const queues = 3
	for ; r.passed < queues; r.passed++ {
		queue, n := r.queue(r.passed)
		if err := acquire(ctx, queue, n); err != nil {
			r.Release()
			return err
		}
	}
	return nil
}

func (r *room) Release() {
	if r.onRelease != nil {
		r.onRelease()
		r.onRelease = nil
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

var errBusy = fault.Errorf(fault.Unavailable, "the server has as many requests as it takes")

// reserve waits for the memory of an answer with so many items.
func (x *exchange) reserve(ctx context.Context, cost service.Cost, items int) error {
	size := cost.Base + cost.Each*int64(min(max(items, 0), cost.MaxItems))
	if size <= maxOrdinary {
		return x.answerRoom.reserve(ctx, cost.Budget, size)
	}
	err := x.answerRoom.reserve(ctx, service.Bulk, size)
	// This is asked before the work, since the answer to a write cannot be refused after it.
	if err == nil && x.server.spooled.overdrawn(x.holder) {
		return errBusy
	}
	return err
}

// answerMemory implements [service.Memory].
type answerMemory struct {
	*room
	x *exchange
}

func (m answerMemory) Admit(ctx context.Context, cost service.Cost, traits client.Traits) error {
	if traits.WaitMS != nil {
		if err := m.x.mayWait(traits.WaitMS); err != nil {
			return err
		}
	}
	return m.x.reserve(ctx, cost, traits.Items)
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
