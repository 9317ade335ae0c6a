package service

import (
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	handle(client.Identify, oneRow, (*Local).identify)
	handle(client.Summarize, oneRow, (*Local).summarize)
}

// summarize returns the state of the store at a glance.
func (l *Local) summarize(ctx context.Context, req client.Scope) (out client.Summary, err error) {
	out.Identity, _ = l.identify(ctx, client.Empty{})
	err = l.store.View(func(tx *store.Tx) error {
		tip := tx.Tip()
		out.Records, out.Head, out.LogKeyID = tip.Records, tip.Hash, sig.KeyID(tip.Key)
		out.CanaryTenant, out.Lanes = settings.Get(tx, settings.CanaryTenant), describeLanes(tx)
		if out.Tenant, err = l.tenant(tx, req); err != nil {
			return err
		}
		out.Directives = client.Counts{}
		outbox.Count(tx, out.Tenant, tx.Now, &out.Directives)
		return nil
	})
	return out, err
}

// Totals returns how many records the chain has, and how many directives all tenants have. It holds
// the lock for a page of tenants at a time, so each directive counts once but not all at one moment.
func (l *Local) Totals(context.Context) (records int64, counts client.Counts, err error) {
	for after := ""; ; {
		var tenants []string
		before := counts
		err = l.store.View(func(tx *store.Tx) error {
			records, counts, tenants = tx.Tip().Records, before, outbox.TenantsAfter(tx, after, client.MaxPage)
			for _, tenant := range tenants {
				outbox.Count(tx, tenant, tx.Now, &counts)
			}
			return nil
		})
		if err != nil || len(tenants) < client.MaxPage {
			return records, counts, err
		}
		after = tenants[len(tenants)-1]
	}
}

func describeLanes(tx *store.Tx) (lanes []client.Lane) {
	for _, lane := range directive.Lanes() {
		lanes = append(lanes, client.Lane{Name: lane, Slots: settings.Slots(tx, lane), Taken: len(outbox.Slots(tx, lane, tx.Now))})
	}
	return lanes
}
