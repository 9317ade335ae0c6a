package irin

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	alarmReasonFlag      = &cmdline.String{Name: "reason", Usage: "the `REASON`, in place of the argument"}
	alarmIDFlag          = &cmdline.String{Name: "id", Usage: "the alarm's `ID`, which the proposal must answer; else a new one"}
	urgencyFlag          = &cmdline.String{Name: "urgency", Default: "medium", Usage: "its `URGENCY`: low, medium or high; the more urgent go first"}
	payloadFlag          = &cmdline.String{Name: "payload", Usage: "details for the model, as any `JSON`"}
	payloadFileFlag      = &cmdline.String{Name: "payload-file", Usage: "take that JSON from `FILE`; - is stdin"}
	escalationStatusFlag = &cmdline.String{Name: "status", Usage: "only this `STATUS`: pending, in_council, waiting, answered or cancelled"}
	withdrawalFlag       = &cmdline.String{Name: "reason", Usage: "record this `REASON`"}
)

var escalationCommand = &command{
	Use:     "escalation",
	Summary: "add, inspect and cancel the alarms that `irin dispatch` answers",
	Hints: hints{
		fault.Conflict:      "A new alarm needs a new id.",
		fault.NotActionable: "`irin escalation list` shows where each stands.",
		fault.TooLarge:      "Shorten it.",
		fault.OutOfRange:    "Correct the value. In a payload, write a very large or very precise number as a string.",
	},
	Sub: []*command{{
		Use:     "add [REASON...]",
		Summary: "raise an alarm yourself",
		Example: `irin escalation add "the disk of host-3 is at 91%" --urgency high`,
		Flags:   []flag{alarmReasonFlag, alarmIDFlag, urgencyFlag, payloadFlag, payloadFileFlag},
		Run:     connected(runEscalationAdd),
	}, {
		Use:     "list",
		Summary: "list a tenant's escalations, newest first",
		Example: "irin escalation list --status waiting",
		Flags:   append([]flag{escalationStatusFlag}, pageFlags...),
		Run: escalationColumns.paged(func(s *session, page client.Page) (client.List[client.Escalation], error) {
			return client.ListEscalations.Do(s.Ctx, s.conn, client.EscalationsRequest{Scope: s.scope(), Page: page, Status: escalationStatusFlag.Value()})
		}),
	}, {
		Use:     "show ID",
		Summary: "show an escalation: its payload, who raised it, and what came of it",
		Example: "irin escalation show disk-17",
		Run:     connected(runEscalationShow),
	}, {
		Use:     "cancel ID...",
		Summary: "withdraw escalations, so that no model is paid to answer them",
		About: `The ID stays used, so a resend of the same alert is not escalated again. If the council is being asked
at that moment, its call is still paid for, and its answer is not staged.`,
		Example: "irin escalation cancel disk-17 --reason 'the host is being replaced'",
		Flags:   []flag{withdrawalFlag},
		Run:     connected(runEscalationCancel),
	}, {
		Use:     "retry ID",
		Summary: "give a waiting escalation three more tries",
		Example: "irin escalation retry disk-17",
		Run: connected(func(s *session) error {
			e, err := client.RetryEscalation.Do(s.Ctx, s.conn, client.EscalationRequest{Scope: s.scope(), ID: s.Arg(0)})
			if err != nil {
				return err
			}
			return s.showEscalation(e)
		}),
	}},
}

var escalationColumns = columns[client.Escalation]{"ID,STATUS,URGENCY,TRIES?,COST?,REASON>,LAST REFUSAL>?", func(e client.Escalation) []string {
	return []string{
		e.ID, e.Status, e.Urgency, strconv.FormatInt(e.Tries, 10), e.Cost.String(),
		e.Reason, cmp.Or(e.Refusal, "-"),
	}
}}

func runEscalationAdd(s *session) (err error) {
	alarm := record.Alarm{
		ID: alarmIDFlag.Value(), Reason: cmp.Or(alarmReasonFlag.Value(), strings.Join(s.Args, " ")), Urgency: urgencyFlag.Value(),
	}
	if alarmReasonFlag.IsSet() == (len(s.Args) > 0) {
		return s.Usage("give the reason once: as the argument, or with --reason")
	}
	if alarm.Payload, err = s.payload(); err != nil {
		return err
	}
	e, err := client.AddEscalation.Do(s.Ctx, s.conn, client.EscalateRequest{Scope: s.scope(), Alarm: alarm})
	if err != nil {
		return err
	}
	return s.showEscalation(e)
}

// payload returns the JSON that the flags give, without its white space, which does not count against the limit.
func (s *session) payload() (jsontext.Value, error) {
	const maxFile = 1 << 20
	payload := jsontext.Value(payloadFlag.Value())
	switch {
	case payloadFlag.IsSet() && payloadFileFlag.IsSet():
		return nil, s.Exclusive(payloadFlag, payloadFileFlag)
	case payloadFileFlag.IsSet():
		content, err := s.readText(payloadFileFlag.Value(), maxFile)
		if err != nil {
			return nil, err
		}
		payload = jsontext.Value(content)
		if err := payload.Format(); err != nil {
			return nil, fault.Errorf(fault.Usage, "the payload's file must hold one JSON value, and is %v", canon.Explain(err)).
				WithHint("`jq -Rs . FILE` makes one of any text, and `jq -s . FILE` of several values.")
		}
	case !payloadFlag.IsSet():
		return nil, nil
	case payload.Format() != nil:
		return nil, s.Usage("--payload is not JSON; a file goes with --payload-file")
	}
	return payload, nil
}

func runEscalationShow(s *session) error {
	e, err := client.ShowEscalation.Do(s.Ctx, s.conn, client.EscalationRequest{Scope: s.scope(), ID: s.Arg(0)})
	if err != nil {
		return err
	}
	return s.show(e, func(f *text.Fields) { describeEscalation(f, e) })
}

func describeEscalation(f *text.Fields, e client.Escalation) {
	f.Add("id", "%s", e.ID)
	f.Add("status", "%s", e.Status)
	f.Add("tenant", "%s", e.Tenant)
	f.Add("urgency", "%s", e.Urgency)
	f.Add("reason", "%s", e.Reason)
	f.Add("raised", "%s by %s", text.Time(e.AtMS), e.By)
	f.Add("sentinel", "%s", e.Sentinel)
	if e.Tries > 0 || e.Cost > 0 {
		f.Add("tries", "%d, for %v in all", e.Tries, e.Cost)
	}
	f.Add("last refusal", "%s", e.Refusal)
	if e.Cancelled != nil {
		f.Add("cancelled", "%s", describeDeed(*e.Cancelled))
	}
	if e.Directive != nil {
		f.Add("directive", "%s", e.Directive)
	}
	payload := e.Payload.Clone()
	_ = payload.Indent(jsontext.WithIndent("  ")) // it fails only if there is none
	f.Add("payload", "%s", string(payload))
}

// runEscalationCancel stops at the first that fails. Those before it stay cancelled, and a repeat is harmless.
func runEscalationCancel(s *session) error {
	for _, id := range s.Args {
		e, err := client.CancelEscalation.Do(s.Ctx, s.conn, client.CancelEscalationRequest{
			EscalationRequest: client.EscalationRequest{Scope: s.scope(), ID: id}, Reason: withdrawalFlag.Value(),
		})
		if err == nil {
			err = s.say(e, "escalation %s is %s", e.ID, e.Status)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
