package irin

import (
	"cmp"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	everyFlag           = &cmdline.Duration{Name: "every", Default: time.Minute, Usage: "run it every `D`"}
	sentinelTimeoutFlag = &cmdline.Duration{Name: "timeout", Default: 30 * time.Second, Usage: "kill it after `D`"}
)

var sentinelCommand = &command{
	Use:     "sentinel",
	Summary: "manage the monitoring checks that `irin dispatch` runs",
	Hints: hints{
		fault.NotFound: "`irin sentinel list` shows them. One that pushes is removed with `irin token revoke`.",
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
		Summary: "list the sentinels: the commands that are run, and the tokens that push alarms",
		Run: connected(func(s *session) error {
			state, err := client.ShowProducer.Do(s.Ctx, s.conn, client.Empty{})
			if err != nil {
				return err
			}
			return sentinelColumns.print(s, listSentinels(state))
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

// A listedSentinel is a command, or else the token of a monitor that pushes its alarms.
type listedSentinel struct {
	record.Sentinel
	Token string `json:"token,omitzero"` // its ID
}

func listSentinels(state client.Producer) (all []listedSentinel) {
	for _, s := range state.Sentinels {
		all = append(all, listedSentinel{Sentinel: s})
	}
	for _, t := range state.SentinelTokens {
		all = append(all, listedSentinel{record.Sentinel{Name: cmp.Or(t.Name, t.ID), Tenant: t.Tenant}, t.ID})
	}
	return all
}

var sentinelColumns = columns[listedSentinel]{"NAME,TENANT,EVERY,COMMAND>", func(s listedSentinel) []string {
	if s.Token != "" {
		return []string{s.Name, s.Tenant, "-", "(pushes, with the token " + s.Token + ")"}
	}
	words := make([]string, len(s.Command))
	for i, word := range s.Command {
		words[i] = text.ShellWord(word)
	}
	return []string{s.Name, s.Tenant, text.Duration(s.EveryMS), strings.Join(words, " ")}
}}
