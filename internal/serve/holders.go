package serve

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/service"
)

// A holder is a token that has been used, with its accounts.
type holder struct {
	token, tenant, all *account

	ops      *service.Local
	underWay atomic.Int64
	live     context.Context //nolint:containedctx // It ends when the token is found revoked.
	revoke   context.CancelFunc
}

type holders struct {
	mu       sync.Mutex
	byID     map[string]*holder
	byTenant map[string]*account
	all      *account
}

func newHolders() *holders {
	return &holders{byID: map[string]*holder{}, byTenant: map[string]*account{}, all: newAccount(allQuarters)}
}

func (hs *holders) of(token client.Token, caller *service.Local) *holder {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h := hs.byID[token.ID]; h != nil {
		return h
	}
	tenant := token.Tenant
	if tenant == "" {
		tenant = "/" + string(token.Role) // auditors count as one tenant, and operators as another
	}
	if hs.byTenant[tenant] == nil {
		hs.byTenant[tenant] = newAccount(tenantQuarters)
	}
	h := &holder{token: newAccount(tokenQuarters), tenant: hs.byTenant[tenant], all: hs.all, ops: caller}
	h.live, h.revoke = context.WithCancel(context.Background())
	hs.byID[token.ID] = h
	return h
}

// busy returns the holders that have requests under way, by their operations.
func (hs *holders) busy() map[*service.Local]*holder {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	busy := map[*service.Local]*holder{}
	for _, h := range hs.byID {
		if h.underWay.Load() > 0 {
			busy[h.ops] = h
		}
	}
	return busy
}

// revocationTick is how often the tokens of requests that last are looked up again. A revocation
// may come from a local command or another server, so only the store can tell.
const revocationTick = 250 * time.Millisecond

// endRevoked ends the requests of revoked tokens, until ctx ends.
func (hs *holders) endRevoked(ctx context.Context, local *service.Local) {
	ticker := time.NewTicker(revocationTick)
	defer ticker.Stop()
	var before map[*service.Local]*holder
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := hs.busy()
		lasting := slices.DeleteFunc(slices.Collect(maps.Keys(now)), func(caller *service.Local) bool { return before[caller] == nil })
		if before = now; len(lasting) == 0 {
			continue
		}
		revoked, _ := local.Revoked(lasting) // a store that cannot be read is asked again
		for _, caller := range revoked {
			now[caller].revoke()
		}
	}
}
