package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
)

// maxSpendRows is a month of days on which both hands and the council spent.
const maxSpendRows = 62

// Spending is the totals of what was spent, and a table for each way to divide them.
type Spending struct {
	Facts  []fact
	Tables []SpendTable
}

// A SpendTable has the first rows of one division.
type SpendTable struct {
	By   string
	Rows []SpendRow
	More int
}

// A SpendRow is what hands or the council spent.
type SpendRow struct {
	client.Spending
	Name string
}

func (v *Survey) readSpending(ctx context.Context, conn client.Conn) error {
	read := func(g client.Grouping) (client.Spend, error) {
		return client.ReadSpendBy(ctx, conn, client.Scope{Tenant: v.Tenant}, client.Period{SinceMS: v.SinceMS, UntilMS: v.UntilMS}, g)
	}
	spend, err := read(client.Grouping{Day: true})
	if err != nil || len(spend.Lines) == 0 {
		return err
	}
	spend.Said = spend.Said[:min(len(spend.Said), maxSpendRows)]
	var f text.Fields
	DescribeSpend(&f, &spend)
	v.Spending = &Spending{Facts: factsOf(&f)}
	if spend.Total.Calls == 0 {
		return nil
	}
	v.Spending.add("Day", spend.Lines)
	if spend, err = read(client.Grouping{Model: true}); err != nil {
		return err
	}
	v.Spending.add("Model", spend.Lines)
	if len(v.Tenants) > 1 {
		spend, err = read(client.Grouping{Tenant: true})
		v.Spending.add("Tenant", spend.Lines)
	}
	return err
}

// add adds a table with the newest days, or else the dearest rows.
func (s *Spending) add(by string, lines []client.Spending) {
	lines = slices.DeleteFunc(lines, func(line client.Spending) bool { return line.Source == client.SpentBySaying })
	slices.SortStableFunc(lines, func(a, b client.Spending) int { return cmp.Or(cmp.Compare(b.Day, a.Day), cmp.Compare(b.Cost, a.Cost)) })
	table := SpendTable{By: by, More: max(0, len(lines)-maxSpendRows)}
	for _, line := range lines[:len(lines)-table.More] {
		table.Rows = append(table.Rows, SpendRow{line, cmp.Or(line.Day, line.Tenant, line.Model)})
	}
	s.Tables = append(s.Tables, table)
}

// Tokens returns the row's tokens, in and out.
func (r SpendRow) Tokens() int64 { return r.InputTokens + r.OutputTokens }

// DescribeRates says what a million tokens cost.
func DescribeRates(r *guard.Rates) string {
	return fmt.Sprintf("%v in, %v out, %v read from a cache and %v written to one", r.Input, r.Output, r.CacheRead, r.CacheWrite)
}

// SaidText shows what unmetered hands said that they spent.
func SaidText(amount int64, unit string) string {
	return strings.TrimSpace(fmt.Sprint(amount, " ", unit))
}

// DescribeSpend adds a period's totals, for the page and for `irin spend`.
func DescribeSpend(f *text.Fields, spend *client.Spend) {
	if spend.SinceMS != nil {
		f.Add("since", "%s", text.Time(*spend.SinceMS))
	}
	if spend.UntilMS != nil {
		f.Add("until", "%s", text.Time(*spend.UntilMS))
	}
	f.Add("tenant", "%s", spend.Tenant)
	if u := spend.Hands; u.Calls > 0 {
		f.Add("hands", "%s\n%s, %d tokens in and %d out", u.CostText(), text.Count(u.Calls, "call"), u.InputTokens, u.OutputTokens)
	}
	if u := spend.Council; u.Calls > 0 {
		f.Add("council", "%s for %s", u.CostText(), text.Count(u.Calls, "call"))
	}
	total := []string{spend.Total.CostText()}
	if spend.Total.Calls == 0 {
		total[0] += ", as no call was counted"
	}
	if n := spend.Total.Unpriced; n > 0 {
		total = append(total, text.Count(n, "call")+" had no price; `irin price set` prices later ones")
	}
	if n := spend.Total.AtReserve; n > 0 {
		total = append(total, "* "+text.Count(n, "call")+" counted at the reserve, for want of real figures")
	}
	f.Add("total", "%s", strings.Join(total, "\n"))
	for _, line := range spend.Said {
		f.Add("hands' word", "%s, not in the total", SaidText(line.Said, line.Unit))
	}
}
