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
func (r Run) Cause() record.Cause {
	if r.EndCause == nil {
		return stillOpen
	}
	return *r.EndCause
}

// Take surveys a store in memory that does not grow with the number of its directives.
func Take(ctx context.Context, s *store.Store, selection Selection) (*Survey, error) {
	v := &Survey{
		Selection: selection, NowMS: s.Now().UnixMilli(),
		Statuses: tally[client.Status]{}, Provenances: tally[guard.Provenance]{}, Causes: tally[record.Cause]{},
	}
	local := service.New(s)
	if err := v.readInbox(ctx, local); err != nil {
		return nil, err
	}
	c := &census{Survey: v, tenants: map[string]*Tenant{}}
	if err := s.View(func(tx *store.Tx) error {
		c.tx = tx
		return cmp.Or(c.count(ctx), v.readChanges(ctx, tx))
	}); err != nil {
		return nil, err
	}
	if err := cmp.Or(v.readRows(ctx, local, c), v.readSpending(ctx, local)); err != nil {
		return nil, err
	}
	return v, s.View(func(tx *store.Tx) error { v.readDrops(tx); return nil })
}

// readRows reads the directives and the runs that the page names, with their envelopes and messages.
func (v *Survey) readRows(ctx context.Context, conn client.Conn, c *census) (err error) {
	show := func(id directive.ID) (d Directive) {
		if err == nil {
			var entry client.Entry
			entry, err = client.Show.Do(ctx, conn, client.ShowRequest{Target: client.Target{ID: id.String()}, History: true})
			d.Row = entry.Row
		}
		if err == nil {
			d.Order, err = d.Row.Order()
		}
		return d
	}
	showRun := func(p pick) Run {
		r := Run{Job: show(p.id).Order.Job, Unread: p.unread}
		if err == nil {
			r.RunRow, err = client.ShowRun.Do(ctx, conn, client.RunRequest{Target: client.Target{ID: p.id.String()}, Attempt: p.attempt})
		}
		return r
	}
	for _, p := range slices.Backward(c.directives) {
		d := show(p.id)
		if d.HistoryCut = len(d.History) > maxDeeds; d.HistoryCut {
			d.History = slices.Clone(d.History[len(d.History)-maxDeeds:])
		}
		v.Newest = append(v.Newest, d)
	}
	for _, p := range slices.Backward(c.runs) {
		v.NewestRuns = append(v.NewestRuns, showRun(p))
	}
	for _, p := range slices.Backward(c.flaggedRuns) {
		if len(v.FlaggedRuns) < maxFlagged && !slices.Contains(c.runs, p) {
			v.FlaggedRuns = append(v.FlaggedRuns, showRun(p))
		}
	}
	for i := range v.Actions.Changes {
		if change := &v.Actions.Changes[i]; change.Directive != (directive.ID{}) {
			change.Job = show(change.Directive).Order.Job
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
