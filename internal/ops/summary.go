package ops

import (
	"context"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/sig"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.Identify, oneRow, (*Local).identify)
	handle(api.Summarize, oneRow, (*Local).summarize)
}

// summarize returns the state of the store at a glance.
func (l *Local) summarize(ctx context.Context, req api.Scope) (out api.Summary, err error) {
	out.Identity, _ = l.identify(ctx, api.Empty{})
	err = l.store.View(func(tx *store.Tx) error {
		tip := tx.Tip()
		out.Records, out.Head, out.LogKeyID = tip.Records, tip.Hash, sig.KeyID(tip.Key)
		out.CanaryTenant, out.Lanes = settings.Get(tx, settings.CanaryTenant), describeLanes(tx)
		if out.Tenant, err = l.tenant(tx, req); err != nil {
			return err
		}
		out.Directives = api.Counts{}
		outbox.Count(tx, out.Tenant, tx.Now, &out.Directives)
		return nil
	})
	return out, err
}

// Totals returns how many records the chain has, and how many directives all tenants have. It holds
// the lock for a page of tenants at a time, so each directive counts once but not all at one moment.
func (l *Local) Totals(context.Context) (records int64, counts api.Counts, err error) {
	for after := ""; ; {
		var tenants []string
		before := counts
		err = l.store.View(func(tx *store.Tx) error {
			records, counts, tenants = tx.Tip().Records, before, outbox.TenantsAfter(tx, after, api.MaxPage)
			for _, tenant := range tenants {
				outbox.Count(tx, tenant, tx.Now, &counts)
			}
			return nil
		})
		if err != nil || len(tenants) < api.MaxPage {
			return records, counts, err
		}
		after = tenants[len(tenants)-1]
	}
}

func describeLanes(tx *store.Tx) (lanes []api.Lane) {
	for _, lane := range directive.Lanes() {
		lanes = append(lanes, api.Lane{Name: lane, Slots: settings.Slots(tx, lane), Taken: len(outbox.Slots(tx, lane, tx.Now))})
	}
	return lanes
}
