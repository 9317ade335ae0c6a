package irin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/report"
)

var (
	spendSinceFlag  = &cmdline.String{Name: "since", Usage: "only what was spent at `TIME` or later"}
	spendUntilFlag  = &cmdline.String{Name: "until", Usage: "only what was spent before `TIME`"}
	spendByFlag     = &cmdline.Strings{Name: "by", Default: spendGroups, Usage: "give a line to each `GROUP`: day, tenant or model"}
	acknowledgeFlag = &cmdline.Switch{Name: "acknowledge", Usage: "let the producer go on after a call that cost more than its reserve"}
)

var spendGroups = []string{"day", "tenant", "model"}

// spendDays is how many UTC days are shown unless a period is named, today among them.
const spendDays = 7

var spendCommand = &command{
	Use:     "spend",
	Summary: "show what hands and the producer have spent, and how much more they may",
	About: `It covers the last 7 UTC days, and every tenant unless one is named. Times are widened to whole hours.
` + aboutTimes + `

The producer's loss bound is the most that it can spend after a disarm:
min(daily_ceiling, charge_unit * claims_per_tick + in flight). It holds while no call costs more than
its reserve. With --api or --agent irin sees to that, and otherwise it can only see it afterwards.`,
	Example: `irin spend --since 12h
irin spend --since 2027-01-01 --until 2027-02-01 --by tenant`,
	Guesses: []string{"cost", "costs", "usage"},
	Flags:   []flag{spendSinceFlag, spendUntilFlag, spendByFlag, acknowledgeFlag},
	Hints:   hints{fault.NotActionable: "`irin spend` shows the state."},
	Run:     connected(runSpend),
}

// spendState is what `irin spend` prints.
type spendState struct {
	*client.Producer `json:",inline"` // nil for a tenant's token
	Spending         client.Spend     `json:"spending"`
}

func runSpend(s *session) error {
	grouping, groupErr := spendGrouping()
	period, err := s.spendPeriod()
	if err = cmp.Or(groupErr, err); err != nil {
		return err
	}
	var state spendState
	if state.Spending, err = client.ReadSpend(s.Ctx, s.conn, s.scope(), period); err != nil {
		return err
	}
	state.Spending.Lines = state.Spending.By(grouping)
	if state.Producer, err = s.producerState(); err != nil {
		return err
	}
	if !s.WantsJSON() {
		if err := s.printSpending(state.Spending.Lines, grouping); err != nil {
			return err
		}
	}
	return s.show(&state, func(f *text.Fields) {
		report.DescribeSpend(f, &state.Spending)
		describeCaps(f, state.Spending.Caps)
		describePurse(f, state.Producer)
	})
}

func spendGrouping() (client.Grouping, error) {
	by := cmdline.List(spendByFlag)
	for _, group := range by {
		if err := fault.CheckOneOf("group", group, spendGroups); err != nil {
			return client.Grouping{}, err
		}
	}
	return client.Grouping{Day: slices.Contains(by, "day"), Tenant: slices.Contains(by, "tenant"), Model: slices.Contains(by, "model")}, nil
}

func (s *session) spendPeriod() (client.Period, error) {
	if spendSinceFlag.IsSet() || spendUntilFlag.IsSet() {
		return s.period(spendSinceFlag, spendUntilFlag)
	}
	source, err := s.source()
	return client.Period{SinceMS: new(source.Now().Truncate(day).Add((1 - spendDays) * day).UnixMilli())}, err
}

// producerState returns nil for a tenant's token, since the producer serves all tenants.
func (s *session) producerState() (*client.Producer, error) {
	if acknowledgeFlag.Value() {
		state, err := client.Acknowledge.Do(s.Ctx, s.conn, client.Empty{})
		return &state, err
	}
	state, err := client.ShowProducer.Do(s.Ctx, s.conn, client.Empty{})
	if fault.Is(err, fault.Forbidden) {
		return nil, nil
	}
	return &state, err
}

// printSpending prints what irin counted in one table, and what hands only said in another.
func (s *session) printSpending(lines []client.Spending, g client.Grouping) error {
	var counted, said [][]string
	for _, line := range lines {
		cells := groupCells(g, line.Day, line.Tenant)
		switch line.Source {
		case client.SpentByHands:
			counted = append(counted, append(cells, cmp.Or(line.Model, "(hands)"),
				number(line.Calls), number(line.InputTokens), number(line.OutputTokens), line.CostText()+reserveMark(line.Usage)))
		case client.SpentByCouncil:
			counted = append(counted, append(cells, "(council)", number(line.Calls), "-", "-", line.CostText()+reserveMark(line.Usage)))
		case client.SpentBySaying:
			said = append(said, append(cells, report.SaidText(line.Said, line.Unit)))
		}
	}
	printTable := func(rows [][]string, header ...string) error {
		if len(rows) == 0 {
			return nil
		}
		defer s.Printf("")
		return cmdline.Table(s.Out, append(groupCells(g, "DAY", "TENANT"), header...), rows)
	}
	return cmp.Or(printTable(counted, "MODEL", "CALLS", "IN", "OUT", "COST"), printTable(said, "SAID BY UNMETERED HANDS"))
}

func groupCells(g client.Grouping, day, tenant string) (cells []string) {
	if g.Day {
		cells = append(cells, day)
	}
	if g.Tenant {
		cells = append(cells, tenant)
	}
	return cells
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// reserveMark marks a figure in which some calls count at their reserve.
func reserveMark(u client.ModelUsage) string {
	if u.AtReserve > 0 {
		return "*"
	}
	return ""
}

func describeCaps(f *text.Fields, caps *client.DailyCaps) {
	if caps == nil {
		return
	}
	if caps.MaxCost != nil {
		f.Add("daily cap", "%v of %v used today, and %v left", caps.Cost, *caps.MaxCost, *caps.CostLeft)
	}
	if caps.MaxTokens != nil {
		f.Add("daily tokens", "%d of %d used today, and %d left", caps.Tokens, *caps.MaxTokens, *caps.TokensLeft)
	}
}

// inUse reports whether a producer has been set up. If not, its limits would pass for the hands'.
func inUse(p *client.Producer) bool {
	return len(p.ArmKeys)+len(p.Sentinels)+len(p.SentinelTokens) > 0 || p.Today+p.InFlight > 0 || p.Arm != nil || p.Writer != nil || p.Overshoot != nil
}

func describePurse(f *text.Fields, state *client.Producer) {
	if state == nil || !inUse(state) {
		return
	}
	f.Add("council today", "%v of %v, on %s UTC; %v left", state.Today, state.DailyCeiling, state.Day, max(0, state.DailyCeiling-state.Today))
	f.Add("in flight", "%v", state.InFlight)
	f.Add("charge unit", "%v, for up to %s a round", state.ChargeUnit, text.Count(state.ClaimsPerTick, "call"))
	f.Add("loss bound", "%v", state.LossBound)
	describeProducer(f, *state)
	for _, k := range state.ArmKeys {
		kind, _, _ := strings.Cut(k.Key, " ")
		f.Add("arming key", "%s (%s)", k.Name, kind)
	}
}
