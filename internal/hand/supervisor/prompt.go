package supervisor

import (
	"cmp"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/hand/agent"
	"github.com/irin/irin/internal/rules/record"
)

// toldOfVerdict is how much of the end of a verdict a prompt has.
const toldOfVerdict = 4 << 10

// prompt is for a command that takes its task on stdin.
func (u *run) prompt(order directive.Envelope) string {
	if u.Agent != nil {
		return agent.Prompt(agent.Task{
			Description: u.task(order), Verbs: cmp.Or(order.Scope, new(fence.Scope)).AllowedActions, Workspace: u.Workspace, Check: u.Secrets.Mask(u.Check),
			Net: u.Claim.Hand != record.Confined, Hosts: u.Allow,
		})
	}
	return "Do this one job, print your report, and exit.\n\n" + u.task(order)
}

// task describes the order, and what came of the work before this run.
func (u *run) task(order directive.Envelope) string {
	var f text.Fields
	if u.inputs.verdict != "" {
		f.Add("What refused it printed:", "%s", strings.TrimRight(u.inputs.verdict, "\n"))
	}
	if len(u.inputs.Steps) > 0 {
		f.Add("Earlier steps:", "their reports and artifacts are in $IRIN_INPUTS/steps")
	}
	if len(u.inputs.Attempts) > 0 {
		f.Add("Earlier attempts:", "their reports and artifacts are in $IRIN_INPUTS/attempts")
	}
	if u.inputs.dropped > 0 {
		f.Add("Missing:", "the operator dropped %s of those; a file named dropped in the same folder says which, when and why",
			text.Count(u.inputs.dropped, "file"))
	}
	return Describe(order, u.claimed) + f.String()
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
