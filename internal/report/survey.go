package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

// How many of each a page shows in detail. Its counts have no limit.
const (
	maxDirectives = 200
	maxRuns       = 100
	maxFlagged    = 50 // runs that are not ordinary, besides the newest
	maxDeeds      = 10 // of each directive
	maxTenants    = 50
)

// stillOpen stands for the end cause of a run that has none yet.
const stillOpen record.Cause = "open"

// A Selection chooses directives by when they were appended, and runs by when they were claimed.
// The zero Selection is everything.
type Selection struct {
	Tenant  string
	SinceMS *int64 // included
	UntilMS *int64 // not included
}

func (s Selection) covers(ms int64) bool {
	return (s.SinceMS == nil || ms >= *s.SinceMS) && (s.UntilMS == nil || ms < *s.UntilMS)
}

// A Survey counts the directives and runs that a selection covers, and keeps the newest of each.
type Survey struct {
	Selection
	NowMS int64

	Directives, Runs int64
	Statuses         tally[client.Status]
	Provenances      tally[guard.Provenance]
	Causes           tally[record.Cause]

	Tenants     []Tenant // the busiest
	MoreTenants int      // how many more there are
	Withheld    int      // how many tenants the canary_tenant setting hides
	Newest      []Directive
	NewestRuns  []Run
	FlaggedRuns []Run // the newest of those that are not ordinary, and not among NewestRuns

	Inbox    client.Inbox
	Unusual  Unusual
	Spending *Spending // nil if nothing was spent

	Actions, Keys, Settings, Drops History
	dropped                        map[chain.Hash]string // what became of the files that the page names, if they are gone
}

// A Tenant is one tenant's share of a survey.
type Tenant struct {
	Name                              string
	Directives, Acked, Returned, Runs int64
}

// A Directive is a row with its envelope decoded.
type Directive struct {
	client.Row
	Order      directive.Envelope
	HistoryCut bool
}

// A Run is a run with the job that it was for.
type Run struct {
	client.RunRow
	Job    string
	Unread bool // a message from it is still in the inbox
}

// Cause returns why the run ended, or that it is open.
func (r Run) Cause() record.Cause { return *cmp.Or(r.EndCause, new(stillOpen)) }

// Take surveys a store in memory that does not grow with the number of its directives.
func Take(ctx context.Context, s *store.Store, selection Selection) (*Survey, error) {
	v := &Survey{
		Selection: selection, NowMS: s.Now().UnixMilli(),
		Statuses: tally[client.Status]{}, Provenances: tally[guard.Provenance]{}, Causes: tally[record.Cause]{},
	}
	tenants := []string{selection.Tenant}
	if selection.Tenant == "" {
		if err := s.View(func(tx *store.Tx) error { tenants = outbox.Tenants(tx); return nil }); err != nil {
			return nil, err
		}
	}
	local := service.New(s)
	if err := v.readInbox(ctx, local); err != nil {
		return nil, err
	}
	for _, name := range tenants {
		if err := v.addTenant(ctx, s, local, name); fault.Is(err, fault.SingleTenant) && selection.Tenant == "" {
			v.Withheld++
		} else if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(v.Tenants, func(a, b Tenant) int { return cmp.Compare(b.Directives, a.Directives) })
	v.MoreTenants = max(0, len(v.Tenants)-maxTenants)
	v.Tenants = v.Tenants[:len(v.Tenants)-v.MoreTenants]
	v.FlaggedRuns = slices.DeleteFunc(v.FlaggedRuns, func(r Run) bool {
		return slices.ContainsFunc(v.NewestRuns, func(drawn Run) bool { return drawn.ClaimHash == r.ClaimHash })
	})
	v.FlaggedRuns = v.FlaggedRuns[:min(len(v.FlaggedRuns), maxFlagged)]
	if err := s.View(func(tx *store.Tx) error {
		v.readDrops(tx)
		return v.readChanges(ctx, tx)
	}); err != nil {
		return nil, err
	}
	return v, cmp.Or(v.readOrders(ctx, local), v.readSpending(ctx, local))
}

func (v *Survey) addTenant(ctx context.Context, s *store.Store, local *service.Local, name string) error {
	tenant, scope := Tenant{Name: name}, client.Scope{Tenant: name}
	// Every row is read: the clock may have stepped back, so rows are not in order of time.
	err := each(ctx, func(page client.Page) (client.List[client.Row], error) {
		return client.ListDirectives.Do(ctx, local, client.ListRequest{Scope: scope, Page: page})
	}, func(row client.Row) { v.addDirective(&tenant, Directive{Row: row}) })
	if err != nil {
		return err
	}
	err = each(ctx, func(page client.Page) (client.List[Run], error) {
		rows, err := client.ListRuns.Do(ctx, local, client.RunsRequest{Scope: scope, Page: page})
		runs := client.List[Run]{Next: rows.Next}
		err = cmp.Or(err, s.View(func(tx *store.Tx) error {
			for _, row := range rows.Items {
				runs.Items = append(runs.Items, Run{RunRow: row, Unread: v.hasUnread(tx, &row)})
			}
			return nil
		}))
		return runs, err
	}, func(r Run) { v.addRun(&tenant, r) })
	if tenant.Directives+tenant.Runs > 0 {
		v.Tenants = append(v.Tenants, tenant)
	}
	return err
}

func (v *Survey) addDirective(tenant *Tenant, d Directive) {
	if !v.covers(d.AppendedAtMS) {
		return
	}
	v.Directives++
	v.Statuses[flagged(d.Status, d.Tone())]++
	tenant.Directives++
	if d.Status == client.Returned {
		tenant.Returned++
	}
	if d.Status == client.Acked {
		tenant.Acked++
		v.Provenances[d.WorkerProvenance.Status]++
	}
	if d.byOperator() {
		v.Unusual.OperatorAcks++
	}
	v.Newest = keepNewest(v.Newest, d, maxDirectives, func(d Directive) int64 { return d.AppendedAtMS })
}

func (v *Survey) addRun(tenant *Tenant, r Run) {
	if !v.covers(r.OpenedAtMS) {
		return
	}
	v.Runs++
	v.Causes[flagged(r.Cause(), r.Tone())]++
	tenant.Runs++
	opened, flags := func(r Run) int64 { return r.OpenedAtMS }, flagsOf(&r.Run)
	v.NewestRuns = keepNewest(v.NewestRuns, r, maxRuns, opened)
	if len(flags) == 0 {
		return
	}
	v.FlaggedRuns = keepNewest(v.FlaggedRuns, r, maxRuns+maxFlagged, opened)
	switch flags[0] {
	case unconfined:
		v.Unusual.Unconfined++
	case openNetwork:
		v.Unusual.OpenNetwork++
	}
}

// readOrders reads the envelopes and the messages of the directives that the page names.
func (v *Survey) readOrders(ctx context.Context, conn client.Conn) (err error) {
	show := func(id directive.ID) (row client.Row, order directive.Envelope) {
		if err == nil {
			var entry client.Entry
			entry, err = client.Show.Do(ctx, conn, client.ShowRequest{Target: client.Target{ID: id.String()}, History: true})
			row = entry.Row
		}
		if err == nil {
			order, err = row.Order()
		}
		return row, order
	}
	for i := range v.Newest {
		d := &v.Newest[i]
		d.Row, d.Order = show(d.ID)
		if d.HistoryCut = len(d.History) > maxDeeds; d.HistoryCut {
			d.History = slices.Clone(d.History[len(d.History)-maxDeeds:])
		}
	}
	for _, runs := range [][]Run{v.NewestRuns, v.FlaggedRuns} {
		for i := range runs {
			_, order := show(runs[i].ID)
			runs[i].Job = order.Job
		}
	}
	for i := range v.Actions.Changes {
		if c := &v.Actions.Changes[i]; c.Directive != (directive.ID{}) {
			_, order := show(c.Directive)
			c.Job = order.Job
		}
	}
	return err
}

// Acked returns how many directives are acked.
func (v *Survey) Acked() int64 {
	return v.Statuses[client.Acked] + v.Statuses[client.Acked+flaggedSuffix]
}

// Details reports whether the page shows a directive, so that a run can link to it.
func (v *Survey) Details(id directive.ID) bool {
	return slices.ContainsFunc(v.Newest, func(d Directive) bool { return d.ID == id })
}

// each visits every item of a paged list.
func each[T any](ctx context.Context, fetch func(client.Page) (client.List[T], error), visit func(T)) error {
	page := client.Page{Limit: client.MaxPage}
	for ctx.Err() == nil {
		list, err := fetch(page)
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			visit(item)
		}
		if list.Next == "" {
			return nil
		}
		page.Cursor = list.Next
	}
	return context.Cause(ctx)
}

// keepNewest puts item into a list that is newest first, after those of its own time.
func keepNewest[T any](list []T, item T, limit int, at func(T) int64) []T {
	i := len(list)
	for i > 0 && at(list[i-1]) < at(item) {
		i--
	}
	list = slices.Insert(list, i, item)
	return list[:min(len(list), limit)]
}
