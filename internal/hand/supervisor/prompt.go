package supervisor

import (
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
)

// prompt is for an agent that takes its task on stdin.
func prompt(order directive.Envelope, entry client.Entry) string {
	return "Do this one job, print your report, and exit.\n\n" + Describe(order, entry)
}

// Describe puts a newly claimed order in plain words.
func Describe(order directive.Envelope, entry client.Entry) string {
	var f text.Fields
	f.Add("Job:", "%s", order.Job)
	if order.Scope != nil {
		f.Add("Subject:", "%s", order.Scope.Subject)
		f.Add("You may only:", "%s", text.Join(order.Scope.AllowedActions))
	}
	f.Add("Why:", "%s", order.Rationale)
	f.Add("Stop when:", "%s", order.StopCondition)
	f.Add("Hand in:", "%s", order.ReturnExpectation)
	limits := entry.Limits
	if run := entry.Row.Run; run.Hand == record.Free {
		limits.SilenceMS = run.LeaseUntilMS - entry.NowMS
	}
	f.Add("Time:", "%s at most, and no silence of over %s",
		text.Duration(limits.CeilingMS-limits.UsedMS), text.Duration(limits.SilenceMS))
	if accepted := entry.Row.Run.Accepted; accepted > 0 {
		f.Add("Budget:", "%d %s", accepted, order.Terms.BudgetUnit)
	}
	if entry.Row.LastError != nil {
		f.Add("Last attempt:", "%s", *entry.Row.LastError)
	}
	return f.String()
}

// variable returns an environment entry. One cannot hold a NUL; the row on stdin has the exact text.
func variable(name, value string) string {
	return name + "=" + strings.ReplaceAll(value, "\x00", "\ufffd")
}
