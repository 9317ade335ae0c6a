package main

import (
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/record"
)

var sentinelCommand = &command{
	Name:    "sentinel",
	Summary: "load the commands that watch for trouble, which `irin dispatch` runs",
	Sub: []*command{{
		Name:    "add",
		Args:    "NAME -- CMD",
		Summary: "load a sentinel",
		About: `CMD prints nothing if all is well. Otherwise it exits 0 and prints a reason in plain text, or JSON
Lines with reason and optionally id, urgency (low, medium, high) and payload. An alarm is escalated
once while it keeps firing, and an id once for good. CMD goes on the chain, so keep secrets out of it.`,
		Example: "irin sentinel add disk --every 5m -- ./check-disk.sh",
		Flags: []flag{
			{Name: "every", Kind: cmdline.Duration, Default: "1m", Usage: "run it every `D`"},
			{Name: "timeout", Kind: cmdline.Duration, Default: "30s", Usage: "kill it after `D`"},
		},
		Run: connected(runSentinelAdd),
	}, {
		Name:    "list",
		Summary: "list the sentinels",
		Example: "irin sentinel list",
		Run: connected(func(s *session) error {
			state, err := client.ShowProducer.Do(s.Ctx, s.ops, client.Empty{})
			if err != nil {
				return err
			}
			return sentinelColumns.print(s, state.Sentinels)
		}),
	}, {
		Name:    "remove",
		Args:    "NAME",
		Summary: "unload a sentinel",
		Example: "irin sentinel remove disk",
		Run: connected(func(s *session) error {
			removed, err := client.RemoveSentinel.Do(s.Ctx, s.ops, record.Unload{Name: s.Arg(0)})
			if err != nil {
				return err
			}
			return s.say(removed, "the sentinel %s is removed", removed.Name)
		}),
	}},
}

var sentinelColumns = columns[record.Sentinel]{"NAME,TENANT,EVERY,COMMAND", func(s record.Sentinel) []string {
	words := make([]string, len(s.Command))
	for i, word := range s.Command {
		words[i] = text.ShellWord(word)
	}
	return []string{s.Name, s.Tenant, text.Duration(s.EveryMS), text.Clip(strings.Join(words, " "), 80)}
}}

func runSentinelAdd(s *session) error {
	command, err := resolveProgram(s.Rest)
	if err != nil {
		return err
	}
	// A bare name is left for the producer's PATH, and a path is fixed, since it may start elsewhere.
	if !strings.Contains(s.Rest[0], "/") {
		command = s.Rest
	}
	added, err := client.AddSentinel.Do(s.Ctx, s.ops, record.Sentinel{
		Name: s.Arg(0), Tenant: s.String("tenant"), Command: command, EveryMS: s.Millis("every"), TimeoutMS: s.Millis("timeout"),
	})
	if err != nil {
		return err
	}
	return s.say(added, "the sentinel %s is loaded, for the tenant %s", added.Name, added.Tenant)
}
