// Package admission decides which requests irind works on at once, so that its memory is bounded and
// no token or tenant can crowd out the others. Start at [Controller.Admit], which gives a request
// the [Ticket] through which it takes all that it needs.
//
// What a request holds for as long as its client likes, such as a slot or a temporary file, comes
// from a quota. Nobody queues for that, since a slow client would hold up the queue: the request gets
// [ErrBusy]. Memory comes from a budget, which is a semaphore with a queue. A request has it only
// while the server works, because a body or an answer that waits for its client is in a [Spool].
// Both are counted by token and by tenant as well as in total.
//
// With [DefaultMaxRequests], the parts of the 256 MB (244 MiB) that irind promises are, in MiB:
//
//	budgets for answers      20 + 12 + 16 + 40   88
//	budgets for bodies       12 + 40             52
//	bodies at the gate                           36
//	spools in memory                              8
//	1,408 connections, at about 40 KiB each      55
//	the hashes of checked directives              1
//
// The first four come to 184, which is also the heap's soft limit, so that garbage is collected
// before it adds to them. A batch that is too large for the budgets comes on top, one at a time.
package admission

import (
	"cmp"
	"context"
	"maps"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// DefaultMaxRequests is the number of requests at once for which the bound on memory is stated.
const DefaultMaxRequests = 1024

// ErrBusy refuses a request that is over a quota, or that has queued for too long.
var ErrBusy = fault.Errorf(fault.Unavailable, "the server has as many requests as it takes")

// A Controller admits the requests of one server.
type Controller struct {
	slots        *quota // one for each request
	renewalSlots *quota // further slots, for the requests that keep a lease
	longPolls    *quota // which hold slots too
	batches      *quota // that are being received
	gatedBodies  *quota // bytes of the bodies of acks, which may wait for a slow gate
	spoolDisk    *quota // bytes
	spoolMemory  *semaphore.Weighted
	lookups      *semaphore.Weighted
	stopping     context.Context //nolint:containedctx // It ends long polls, and is no request's own.

	mu      sync.Mutex
	callers map[string]*caller // by the token's ID
	tenants map[string]*group
	all     *group
}

// New returns a controller whose long polls end with stopping. It sets the process's soft limit on
// memory, unless GOMEMLIMIT has.
func New(stopping context.Context, maxRequests int64) *Controller {
	const heapLimit, perRequest = 184 << 20, 64 << 10
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(heapLimit + perRequest*max(0, maxRequests-DefaultMaxRequests))
	}
	return &Controller{
		slots: newQuota(maxRequests), renewalSlots: newQuota(max(8, maxRequests/8)), longPolls: newQuota(max(1, maxRequests*3/4)),
		batches: newQuota(8), gatedBodies: newQuota(36 << 20), spoolDisk: newQuota(1 << 30),
		spoolMemory: semaphore.NewWeighted(8 << 20), lookups: semaphore.NewWeighted(256), stopping: stopping,
		callers: map[string]*caller{}, tenants: map[string]*group{}, all: newGroup(4),
	}
}

// Lookup uses the store for a request that has no ticket, such as one whose token is not yet known.
// A wait for the store's lock cannot be cancelled, so such requests wait here, where ctx ends them.
func (c *Controller) Lookup(ctx context.Context, use func() error) error {
	if acquire(ctx, c.lookups, 1) != nil {
		return ErrBusy
	}
	defer c.lookups.Release(1)
	return use()
}

// A caller is a token that has been used.
type caller struct {
	token, tenant, all *group

	service  *service.Local // acting as the token
	underWay atomic.Int64
	live     context.Context //nolint:containedctx // It ends when the token is found revoked.
	revoke   context.CancelFunc
}

func (c *Controller) callerOf(token client.Token, as *service.Local) *caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.callers[token.ID] == nil {
		tenant := cmp.Or(token.Tenant, "/"+string(token.Role)) // auditors count as one tenant, and operators as another
		if c.tenants[tenant] == nil {
			c.tenants[tenant] = newGroup(3)
		}
		live, revoke := context.WithCancel(context.Background())
		c.callers[token.ID] = &caller{token: newGroup(2), tenant: c.tenants[tenant], all: c.all, service: as, live: live, revoke: revoke}
	}
	return c.callers[token.ID]
}

// EndRevoked ends the requests of revoked tokens, until ctx ends. It polls the store, since a
// revocation may come from a local command or from another server.
func (c *Controller) EndRevoked(ctx context.Context, local *service.Local) {
	for clock.Pause(ctx, 250*time.Millisecond) {
		busy := map[*service.Local]*caller{}
		c.mu.Lock()
		for _, caller := range c.callers {
			if caller.underWay.Load() > 0 {
				busy[caller.service] = caller
			}
		}
		c.mu.Unlock()
		if len(busy) > 0 {
			revoked, _ := local.Revoked(slices.Collect(maps.Keys(busy))) // a store that cannot be read is asked again
			for _, as := range revoked {
				busy[as].revoke()
			}
		}
	}
}
