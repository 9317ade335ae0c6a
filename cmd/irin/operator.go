package main

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/record"
)

var cancelCommand = &command{
	Name:    "cancel",
	Args:    "ID",
	Summary: "withdraw a directive for good, and close its run",
	Example: `irin outbox cancel 3f9c --reason "wrong host"`,
	Flags:   []flag{{Name: "reason", Usage: "`WHY`, for the record"}},
	Run: connected(func(s *session) error {
		return s.showChange(client.Cancel.Do(s.Ctx, s.ops, client.CancelRequest{Target: s.target(), Reason: s.String("reason")}))
	}),
}

var extendCommand = &command{
	Name:    "extend",
	Args:    "ID",
	Summary: "add to a directive's limits, and put a returned or expired one back",
	Example: "irin outbox extend 3f9c --attempts +2 --ceiling +10m",
	Flags: []flag{
		{Name: "attempts", Kind: cmdline.Number, Usage: "allow `+N` more claims"},
		{Name: "budget", Kind: cmdline.Number, Usage: "add `+N` to the budget"},
		{Name: "ceiling", Kind: cmdline.Duration, Usage: "add `+D` to the ceiling, leaving at most 30m of it"},
		{Name: "silence", Kind: cmdline.Duration, Usage: "add `+D` to the silence allowed"},
		{Name: "ttl", Kind: cmdline.Duration, Usage: "move the expiry on by `+D`, from now if it has passed"},
	},
	Run: connected(func(s *session) error {
		return s.showChange(client.Extend.Do(s.Ctx, s.ops, client.ExtendRequest{Target: s.target(), Extension: record.Extension{
			Attempts: s.Number("attempts"), Budget: s.Number("budget"),
			CeilingMS: s.Millis("ceiling"), SilenceMS: s.Millis("silence"), TTLMS: s.Millis("ttl"),
		}}))
	}),
}
