package admission

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/internal/service"
)

// A quota is a limit that nobody queues for. Its last quarter is kept for the tokens, and its last
// eighth for the tenants, that hold little. So one client may have most of it, and a newcomer still gets some.
type quota struct {
	size int64

	mu   sync.Mutex
	held map[*group]int64
}

func newQuota(size int64) *quota { return &quota{size: size, held: map[*group]int64{}} }

// take gives n to a caller, if they are free and the caller does not hold too much.
func (q *quota) take(c *caller, n int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	ok := q.held[c.all]+n <= q.size && q.isFair(c)
	if ok {
		for _, g := range c.groups() {
			q.held[g] += n
		}
	}
	return ok
}

// add counts n against the groups whatever is free, or with a negative n gives back.
func (q *quota) add(n int64, groups ...*group) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, g := range groups {
		q.held[g] += n
	}
}

// overdrawn reports whether a caller must give something back before it is given more.
func (q *quota) overdrawn(c *caller) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held[c.tenant] > 0 && !q.isFair(c)
}

func (q *quota) isFair(c *caller) bool {
	free, eighth := q.size-q.held[c.all], q.size/8
	return (free > 2*eighth || 4*q.held[c.token] < free) && (free > eighth || 4*q.held[c.tenant] < free)
}

// The budgets for bodies, numbered after the service's budgets for answers.
const (
	smallBodies = service.Bulk + 1 + iota
	largeBodies
	hugeBatch // one is worked on at a time, whatever its size
	budgets
)

var budgetSize = [budgets]int64{
	service.Ordinary: 20 << 20, service.Renewals: 12 << 20, service.Gated: 16 << 20, service.Bulk: service.MaxAnswer,
	smallBodies: 12 << 20, largeBodies: 40 << 20, hugeBatch: 1,
}

// A group is the requests of one token, of one tenant, or of the whole server. It has a semaphore
// for its part of each budget: two quarters for a token, three for a tenant, and all four for the server.
type group [budgets]struct {
	*semaphore.Weighted
	size int64
}

func newGroup(quarters int64) *group {
	var g group
	for b := range budgets {
		g[b].size = max(1, budgetSize[b]*quarters/4)
		g[b].Weighted = semaphore.NewWeighted(g[b].size)
	}
	return &g
}

func (c *caller) groups() []*group { return []*group{c.token, c.tenant, c.all} }

// A reservation is one request's part of a budget. It queues in its token's group, then its tenant's
// and only then the server's, so that a flood from one token waits behind itself.
type reservation struct {
	groups   []*group
	budget   service.Budget
	size     int64 // if that is over a group's part, it takes the whole part
	acquired int   // in so many of the groups
}

// replace gives up what is reserved, and waits for size bytes of the budget.
func (r *reservation) replace(ctx context.Context, b service.Budget, size int64) error {
	r.release()
	r.budget, r.size = b, size
	return r.acquire(ctx)
}

func (r *reservation) acquire(ctx context.Context) error {
	for ; r.acquired < len(r.groups); r.acquired++ {
		part := r.groups[r.acquired][r.budget]
		if err := acquire(ctx, part.Weighted, min(r.size, part.size)); err != nil {
			r.release()
			return err
		}
	}
	return nil
}

func (r *reservation) release() {
	for ; r.acquired > 0; r.acquired-- {
		part := r.groups[r.acquired-1][r.budget]
		part.Release(min(r.size, part.size))
	}
}

// acquire queues for 20 seconds at most.
func acquire(ctx context.Context, sem *semaphore.Weighted, n int64) error {
	if n == 0 || sem.TryAcquire(n) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 20*time.Second, ErrBusy)
	defer cancel()
	if sem.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	return nil
}
