package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
)

// ListSpending is read to its end, and totalled, by [ReadSpend].
var ListSpending = read[SpendRequest, SpendPage]("spend/list", Auditors|Producers, "List what was spent, by day, tenant and model")

type (
	// Spending is what a Tenant spent in a UTC Day. Its Source says which other fields it has: a Model and its
	// Usage, the Usage of the council, or what hands Said in a Unit of their own.
	Spending = record.Spending
	// A Spender is the Source of a [Spending].
	Spender = record.Spender
)

// The spenders.
const (
	SpentByHands   = record.ByHands   // on model calls, which irin metered
	SpentByCouncil = record.ByCouncil // as it counts towards the producer's daily ceiling
	SpentBySaying  = record.BySaying  // an unmetered hand's own word, which is never money
)

// A Period is a span of time, which may be open at either end.
type Period struct {
	SinceMS *int64 `json:"since_ms,omitzero"` // included
	UntilMS *int64 `json:"until_ms,omitzero"` // not included
}

// SpendRequest lists spending, the newest day first: of the tenant named, or else of all. A call counts at
// the time of its reserve.
type SpendRequest struct {
	Scope
	Page
	Period
}

// A SpendPage is a page of spending. It may be short, or even empty, and still have a cursor.
type SpendPage struct {
	List[Spending]
	// Period is the request's, widened to whole hours.
	Period
	// Tenant is the one that it is limited to, if any.
	Tenant string `json:"tenant,omitzero"`
	// Caps is absent if no daily cap is set, and for a tenant's token, since it counts other tenants too.
	Caps *DailyCaps `json:"daily_caps,omitzero"`
}

// DailyCaps is how much of each daily cap on hands is used today, and how much is left.
type DailyCaps struct {
	DailyUsage
	TokensLeft *int64        `json:"tokens_left,omitzero"`
	CostLeft   *guard.Micros `json:"cost_left_micros,omitzero"`
}

// Spend is all that was spent in a period.
type Spend struct {
	Period
	Tenant  string     `json:"tenant,omitzero"`
	Lines   []Spending `json:"lines"`
	Hands   ModelUsage `json:"hands"`
	Council ModelUsage `json:"council"`
	// Total is Hands and Council together. Its cost leaves out the calls that it counts as unpriced.
	Total ModelUsage `json:"total"`
	// Said has what hands said that they spent, for each unit. It is in no other total.
	Said []Spending `json:"said"`
	Caps *DailyCaps `json:"daily_caps,omitzero"`
}

// ReadSpend returns what a tenant spent in a period, or all tenants if the scope names none.
func ReadSpend(ctx context.Context, conn Conn, scope Scope, period Period) (Spend, error) {
	return readSpend(ctx, conn, SpendRequest{Scope: scope, Period: period}, func(*Spend) {})
}

// ReadSpendBy is [ReadSpend] with lines that are added up by [Spend.By] as they come. So its memory grows only with
// the number of groups.
func ReadSpendBy(ctx context.Context, conn Conn, scope Scope, period Period, g Grouping) (Spend, error) {
	groups := 0
	spend, err := readSpend(ctx, conn, SpendRequest{Scope: scope, Period: period}, func(s *Spend) {
		if len(s.Lines) > 2*groups {
			s.Lines = s.By(g)
			groups = len(s.Lines)
		}
	})
	spend.Lines = spend.By(g)
	return spend, err
}

func readSpend(ctx context.Context, conn Conn, req SpendRequest, afterPage func(*Spend)) (spend Spend, err error) {
	req.Limit = MaxPage
	for more := true; more; more = req.Cursor != "" {
		page, err := ListSpending.Do(ctx, conn, req)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return Spend{}, err
		}
		spend.Period, spend.Tenant, spend.Caps, req.Cursor = page.Period, page.Tenant, page.Caps, page.Next
		spend.Lines = append(spend.Lines, page.Items...)
		afterPage(&spend)
	}
	for _, sum := range spend.By(Grouping{}) {
		switch sum.Source {
		case SpentByHands:
			spend.Hands = sum.Usage
		case SpentByCouncil:
			spend.Council = sum.Usage
		case SpentBySaying:
			spend.Said = append(spend.Said, sum)
		}
	}
	spend.Total = spend.Hands.Plus(spend.Council)
	return spend, nil
}

// A Grouping says what to keep apart when lines of spending are added up.
type Grouping struct{ Day, Tenant, Model bool }

// By adds up the lines that differ only in what the grouping leaves out. Sources and units always stay apart.
// The newest day comes first, and within it each tenant's dearest line.
func (s *Spend) By(g Grouping) []Spending {
	sums := map[Spending]Spending{}
	for _, line := range s.Lines {
		group := Spending{Source: line.Source, Unit: line.Unit}
		if g.Day {
			group.Day = line.Day
		}
		if g.Tenant {
			group.Tenant = line.Tenant
		}
		if g.Model {
			group.Model = line.Model
		}
		sum := cmp.Or(sums[group], group)
		sum.Add(line)
		sums[group] = sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Spending) int {
		return cmp.Or(cmp.Compare(b.Day, a.Day), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(b.Cost, a.Cost),
			cmp.Compare(a.Source, b.Source), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Unit, b.Unit))
	})
}
