package irin

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	everyFlag            = &cmdline.Duration{Name: "every", Default: time.Minute, Usage: "run it every `D`"}
	sentinelTimeoutFlag  = &cmdline.Duration{Name: "timeout", Default: 30 * time.Second, Usage: "kill it after `D`"}
	alarmReasonFlag      = &cmdline.String{Name: "reason", Usage: "the `REASON`, in place of the argument"}
	alarmIDFlag          = &cmdline.String{Name: "id", Usage: "the alarm's `ID`, which the proposal must answer; else a new one"}
	urgencyFlag          = &cmdline.String{Name: "urgency", Default: "medium", Usage: "its `URGENCY`: low, medium or high; the more urgent go first"}
	payloadFlag          = &cmdline.String{Name: "payload", Usage: "details for the model, as any `JSON`"}
	escalationStatusFlag = &cmdline.String{Name: "status", Usage: "only this `STATUS`: pending, in_council, waiting or answered"}
)

var sentinelCommand = &command{
	Use:     "sentinel",
	Summary: "manage the monitoring checks that `irin dispatch` runs",
	Hints: hints{
		fault.NotFound: "`irin sentinel list` shows them.",
		fault.Conflict: "Remove it first, or give another name.",
	},
	Sub: []*command{{
		Use:     "add NAME -- CMD",
		Summary: "add a command that checks for trouble on a schedule",
		About: `CMD prints nothing if all is well. Otherwise it exits 0 and prints a reason in plain text, or JSON
Lines with reason and optionally id, urgency (low, medium, high) and payload. An alarm that keeps firing
is escalated only once, and no id is escalated twice. CMD is recorded on the chain, so keep secrets out of it.`,
		Example: "irin sentinel add disk --every 5m -- ./check-disk.sh",
		Flags:   []flag{everyFlag, sentinelTimeoutFlag},
		Run: connected(func(s *session) error {
			command, err := resolveProgram(s.Rest)
			if err != nil {
				return err
			}
			// A bare name is left for the producer's PATH, and a path is fixed, since it may start elsewhere.
			if !strings.Contains(s.Rest[0], "/") {
				command = s.Rest
			}
			added, err := client.AddSentinel.Do(s.Ctx, s.conn, record.Sentinel{
				Name: s.Arg(0), Tenant: backend.TenantFlag.Value(), Command: command, EveryMS: everyFlag.Value().Milliseconds(), TimeoutMS: sentinelTimeoutFlag.Value().Milliseconds(),
			})
			if err != nil {
				return err
			}
			return s.say(added, "the sentinel %s is loaded, for the tenant %s", added.Name, added.Tenant)
		}),
	}, {
		Use:     "list",
		Summary: "list the sentinels",
		Run: connected(func(s *session) error {
			state, err := client.ShowProducer.Do(s.Ctx, s.conn, client.Empty{})
			if err != nil {
				return err
			}
			return sentinelColumns.print(s, state.Sentinels)
		}),
	}, {
		Use:     "remove NAME",
		Summary: "remove a sentinel",
		Example: "irin sentinel remove disk",
		Run: connected(func(s *session) error {
			removed, err := client.RemoveSentinel.Do(s.Ctx, s.conn, record.Unload{Name: s.Arg(0)})
			if err != nil {
				return err
			}
			return s.say(removed, "the sentinel %s is removed", removed.Name)
		}),
	}},
}

var sentinelColumns = columns[record.Sentinel]{"NAME,TENANT,EVERY,COMMAND>", func(s record.Sentinel) []string {
	words := make([]string, len(s.Command))
	for i, word := range s.Command {
		words[i] = text.ShellWord(word)
	}
	return []string{s.Name, s.Tenant, text.Duration(s.EveryMS), strings.Join(words, " ")}
}}

var escalationCommand = &command{
	Use:     "escalation",
	Summary: "list and add the alarms that `irin dispatch` answers",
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
		Flags:   []flag{alarmReasonFlag, alarmIDFlag, urgencyFlag, payloadFlag},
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

func runEscalationAdd(s *session) error {
	alarm := record.Alarm{
		ID: alarmIDFlag.Value(), Reason: cmp.Or(alarmReasonFlag.Value(), strings.Join(s.Args, " ")), Urgency: urgencyFlag.Value(),
	}
	if alarmReasonFlag.IsSet() == (len(s.Args) > 0) {
		return s.Usage("give the reason once: as the argument, or with --reason")
	}
	if payloadFlag.IsSet() {
		alarm.Payload = jsontext.Value(payloadFlag.Value())
		if !alarm.Payload.IsValid() {
			return s.Usage("--payload is not JSON")
		}
	}
	e, err := client.AddEscalation.Do(s.Ctx, s.conn, client.EscalateRequest{Scope: s.scope(), Alarm: alarm})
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
