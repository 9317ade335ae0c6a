package irin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/record"
)

var (
	statusFlag      = &cmdline.Strings{Name: "status", Usage: "only this `STATUS`: staged, claimed, acked, returned, dismissed, expired or cancelled"}
	listTopicFlag   = &cmdline.String{Name: "topic", Usage: "only this `TOPIC`"}
	causeFlag       = &cmdline.Strings{Name: "cause", Usage: "only those that ended for this `CAUSE`"}
	listSubjectFlag = &cmdline.String{Name: "subject", Usage: "only this `SUBJECT`, and what is under it if it is a folder; . is this one"}
	listSinceFlag   = &cmdline.String{Name: "since", Usage: "only those from `TIME` on"}
	listUntilFlag   = &cmdline.String{Name: "until", Usage: "only those before `TIME`"}
	searchFlag      = &cmdline.String{Name: "search", Usage: "only those with this `TEXT`, in any case"}
)

const aboutSearch = "A search looks in the job, subject and rationale, and in reports, reasons and messages, but not in artifacts or logs."

var listCommand = &command{
	Use:     "list",
	Summary: "list a tenant's directives, newest first",
	About:   aboutSearch + "\nA directive's time is that of its append.\n" + aboutTimes,
	Example: `irin outbox list --status returned
irin outbox list --subject . --since 12h --search timeout`,
	Flags: []flag{statusFlag, listTopicFlag, listSubjectFlag, listSinceFlag, listUntilFlag, searchFlag, limitFlag, cursorFlag},
	Run: connected(func(s *session) error {
		match, err := s.match()
		if err != nil {
			return err
		}
		return rowColumns.printPages(s, func(s *session, page client.Page) (client.List[client.Row], error) {
			return client.ListDirectives.Do(s.Ctx, s.conn, client.ListRequest{
				Scope: s.scope(), Page: page, Match: match, Statuses: listOf[client.Status](statusFlag), Topic: listTopicFlag.Value(),
			})
		})
	}),
}

var runsListCommand = &command{
	Use:     "list",
	Summary: "list a tenant's runs, newest first",
	About: `SPENT is irin's count of a run's model calls, with * if some count at their reserve, or what its hand said.
` + aboutSearch + "\nA run's time is that of its claim.\n" + aboutTimes + `
The causes are delivered, gate_refused, nacked, exited, silence, budget, ceiling, limit, cancelled,
interrupted and operator_ack.`,
	Example: "irin runs list --since 12h --cause exited,silence",
	Flags:   []flag{causeFlag, listSubjectFlag, listSinceFlag, listUntilFlag, searchFlag, limitFlag, cursorFlag},
	Run: connected(func(s *session) error {
		match, err := s.match()
		if err != nil {
			return err
		}
		return runColumns.printPages(s, func(s *session, page client.Page) (client.List[client.RunRow], error) {
			return client.ListRuns.Do(s.Ctx, s.conn, client.RunsRequest{Scope: s.scope(), Page: page, Match: match, Causes: listOf[record.Cause](causeFlag)})
		})
	}),
}

func listOf[S ~string](f *cmdline.Strings) (values []S) {
	for _, value := range cmdline.List(f) {
		values = append(values, S(value))
	}
	return values
}

// match is read once for all pages, so that a time such as 12h does not move between them.
func (s *session) match() (m client.Match, err error) {
	if m.Period, err = s.period(listSinceFlag, listUntilFlag); err != nil {
		return m, err
	}
	m.Search = searchFlag.Value()
	m.Subject, err = absoluteSubject(listSubjectFlag.Value())
	return m, err
}

// narrowed reports whether the list is one whose cursor may lead to no more rows.
func narrowed() bool {
	return slices.ContainsFunc([]flag{causeFlag, listSubjectFlag, listSinceFlag, listUntilFlag, searchFlag}, flag.IsSet)
}

func shortID(id directive.ID) string { return text.ShortID(id.String()) }

var rowColumns = columns[client.Row]{"ID,STATUS,APPENDED (UTC),PATCH~,TRIES?,TOPIC?=,SUBJECT<=,JOB>", func(row client.Row) []string {
	order, _ := row.Order()
	subject := "-"
	if order.Scope != nil {
		subject = order.Scope.Subject
	}
	return []string{
		shortID(row.ID), statusCell(&row), text.Minute(row.AppendedAtMS), patchCell(&row), number(row.Attempts), order.Terms.Topic,
		subject, cmp.Or(order.Job, "(none) "+order.Rationale),
	}
}}

var runColumns = columns[client.RunRow]{"ID,TRY,END CAUSE,OPENED (UTC),SPENT+,SUBJECT<,TOOK?,CLAIMED BY?,CALLS ITSELF>?", func(r client.RunRow) []string {
	return []string{
		shortID(r.ID), number(r.Attempt), string(*cmp.Or(r.EndCause, new(record.Cause("(open)")))), text.Minute(r.OpenedAtMS),
		spentCell(&r), r.Subject, text.Duration(r.DurationMS), briefly(&r.ClaimedBy), r.Worker,
	}
}}

// meteredCost returns irin's count of a run's calls, in money if any had a price, or "" if it made none.
func meteredCost(run *client.Run) string {
	switch u := cmp.Or(run.Usage, new(client.RunUsage)).Usage; {
	case u.Calls == 0:
		return ""
	case u.Unpriced == u.Calls:
		return text.Count(u.Tokens(), "token") + reserveMark(u)
	default:
		return u.CostText() + reserveMark(u)
	}
}

// spentCell shows irin's count of a run's calls, and then its hand's own word.
func spentCell(r *client.RunRow) string {
	var parts []string
	if cost := meteredCost(&r.Run); cost != "" {
		parts = append(parts, cost)
	}
	if r.Spent > 0 && !r.Metered {
		parts = append(parts, "said "+report.SaidText(r.Spent, r.BudgetUnit))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
