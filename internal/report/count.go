package report

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/service"
)

// A census counts directives and runs from their outlines, and picks the few whose whole rows the page needs.
type census struct {
	*Survey
	tx      *store.Tx
	tenants map[string]*Tenant // nil for one that is withheld

	directives, runs, flaggedRuns newest
}

// count goes through every item, since the clock may have stepped back, and so they are not in order of time.
func (c *census) count(ctx context.Context) error {
	for it := range outbox.All(c.tx, c.tx.Now) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if tenant := c.tenant(it.Tenant); tenant != nil {
			if err := c.addItem(tenant, it); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.tenants)) {
		if tenant := c.tenants[name]; tenant == nil {
			c.Withheld++
		} else if tenant.Directives+tenant.Runs > 0 {
			c.Tenants = append(c.Tenants, *tenant)
		}
	}
	slices.SortStableFunc(c.Tenants, func(a, b Tenant) int { return cmp.Compare(b.Directives, a.Directives) })
	c.MoreTenants = max(0, len(c.Tenants)-maxTenants)
	c.Tenants = c.Tenants[:len(c.Tenants)-c.MoreTenants]
	return nil
}

// tenant returns a tenant's counts, or nil if the page leaves it out.
func (c *census) tenant(name string) *Tenant {
	tenant, seen := c.tenants[name]
	if seen || c.Tenant != "" && name != c.Tenant {
		return tenant
	}
	if settings.Admit(c.tx, name) == nil {
		tenant = &Tenant{Name: name}
	}
	c.tenants[name] = tenant
	return tenant
}

func (c *census) addItem(tenant *Tenant, it *outbox.Item) (err error) {
	d := Directive{Row: service.Outline(c.tx, it)}
	var r Run
	for n := range it.Run.Attempt {
		run, _ := it.Attempt(c.tx, n+1)
		if r.Run, err = service.OutlineRun(c.tx, &run); err != nil {
			return err
		}
		r.Unread, d.Run = d.Attention != nil && hasUnread(c.tx, it.Seq, run.Attempt), &r.Run
		if c.covers(run.OpenedAt) {
			c.addRun(tenant, &r, pick{run.OpenedAt, tenant.Name, run.ClaimSeq, it.ID, run.Attempt, r.Unread})
		}
	}
	if c.covers(it.AppendedAt) {
		c.addDirective(tenant, &d, pick{at: it.AppendedAt, tenant: tenant.Name, seq: it.Seq, id: it.ID})
	}
	return nil
}

func (c *census) addDirective(tenant *Tenant, d *Directive, p pick) {
	c.Directives++
	c.Statuses[flagged(d.Status, d.Tone())]++
	tenant.Directives++
	if d.Status == client.Returned {
		tenant.Returned++
	}
	if d.Status == client.Acked {
		tenant.Acked++
		c.Provenances[d.WorkerProvenance.Status]++
	}
	if d.byOperator() {
		c.Unusual.OperatorAcks++
	}
	c.directives.offer(p, maxDirectives)
}

func (c *census) addRun(tenant *Tenant, r *Run, p pick) {
	c.Runs++
	c.Causes[flagged(r.Cause(), r.Tone())]++
	tenant.Runs++
	c.runs.offer(p, maxRuns)
	flags := flagsOf(&r.Run)
	if len(flags) == 0 {
		return
	}
	c.flaggedRuns.offer(p, maxRuns+maxFlagged)
	switch flags[0] {
	case unconfined:
		c.Unusual.Unconfined++
	case openNetwork:
		c.Unusual.OpenNetwork++
	}
}

// A pick names a directive or a run.
type pick struct {
	at     int64
	tenant string
	seq    int64

	id      directive.ID
	attempt int64
	unread  bool
}

// newest is the picks that a page shows, in the reverse of its order, so that most are added at the end.
type newest []pick

func (n *newest) offer(p pick, limit int) {
	i, _ := slices.BinarySearchFunc(*n, p, func(a, b pick) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Or(cmp.Compare(b.tenant, a.tenant), cmp.Compare(a.seq, b.seq))
	})
	*n = slices.Insert(*n, i, p)
	*n = (*n)[max(0, len(*n)-limit):]
}
