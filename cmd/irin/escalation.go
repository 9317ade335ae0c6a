package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/record"
)

var escalationCommand = &command{
	Name:    "escalation",
	Summary: "see and add the alarms that wait for the council",
	Sub: []*command{{
		Name:    "add",
		Args:    "[REASON...]",
		Summary: "add an escalation by hand",
		Example: `irin escalation add "the disk of host-3 is at 91%" --urgency high`,
		Flags: []flag{
			{Name: "reason", Usage: "the `REASON`, in place of the argument"},
			{Name: "id", Usage: "the `ID` that its proposal must answer; else a new one"},
			{Name: "urgency", Default: "medium", Usage: "its `URGENCY`: low, medium or high; the more urgent go first"},
			{Name: "payload", Usage: "any `JSON`, for the council"},
		},
		Run: connected(runEscalationAdd),
	}, {
		Name:    "list",
		Summary: "list a tenant's escalations, newest first",
		Example: "irin escalation list --status waiting",
		Flags: append([]flag{
			{Name: "status", Usage: "only this `STATUS`: pending, in_council, waiting or answered"},
		}, pageFlags...),
		Run: connected(func(s *session) error {
			return escalationColumns.printPages(s, func(page client.Page) (client.List[client.Escalation], error) {
				return client.ListEscalations.Do(s.Ctx, s.ops, client.EscalationsRequest{Scope: s.scope(), Page: page, Status: s.String("status")})
			})
		}),
	}, {
		Name:    "retry",
		Args:    "ID",
		Summary: "give one that waits for the operator its three tries again",
		Example: "irin escalation retry disk-17",
		Run: connected(func(s *session) error {
			e, err := client.RetryEscalation.Do(s.Ctx, s.ops, client.EscalationRequest{Scope: s.scope(), ID: s.Arg(0)})
			if err != nil {
				return err
			}
			return s.showEscalation(e)
		}),
	}},
}

var escalationColumns = columns[client.Escalation]{"ID,STATUS,URGENCY,TRIES,COST,REASON,LAST REFUSAL", func(e client.Escalation) []string {
	return []string{
		e.ID, e.Status, e.Urgency, strconv.FormatInt(e.Tries, 10), e.Cost.String(),
		text.Clip(e.Reason, 50), text.Clip(cmp.Or(e.Refusal, "-"), 80),
	}
}}

func runEscalationAdd(s *session) error {
	alarm := record.Alarm{
		ID: s.String("id"), Reason: cmp.Or(s.String("reason"), strings.Join(s.Args, " ")), Urgency: s.String("urgency"),
	}
	if s.Given("reason") == (len(s.Args) > 0) {
		return s.Usage("give the reason once: as the argument, or with --reason")
	}
	if s.Given("payload") {
		alarm.Payload = jsontext.Value(s.String("payload"))
		if !alarm.Payload.IsValid() {
			return s.Usage("--payload is not JSON")
		}
	}
	e, err := client.AddEscalation.Do(s.Ctx, s.ops, client.EscalateRequest{Scope: s.scope(), Alarm: alarm})
	if err != nil {
		return err
	}
	return s.showEscalation(e)
}

func (s *session) showEscalation(e client.Escalation) error {
	switch {
	case e.Directive != nil:
		return s.say(e, "escalation %s is answered by directive %s, for %v", e.ID, e.Directive, e.Cost)
	case e.Tries > 0:
		return s.say(e, "escalation %s is %s after try %d: %s", e.ID, e.Status, e.Tries, e.Refusal)
	}
	return s.say(e, "escalation %s is %s", e.ID, e.Status)
}
