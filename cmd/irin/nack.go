package main

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
)

var nackCommand = &command{
	Name:    "nack",
	Args:    "[ID]",
	Summary: "give the work back",
	About: "ID may come from IRIN_ID. The directive is staged again, or returned to the operator if its attempts,\n" +
		"budget or ceiling are used up.",
	Example: `irin outbox nack --reason "host is down" --delay 10m`,
	Flags: []flag{
		handleFlag,
		{Name: "reason", Usage: "`WHY` it was not delivered; required"},
		{Name: "delay", Kind: cmdline.Duration, Usage: "allow no claim for `D`"},
	},
	Run: connected(func(s *session) error {
		hold, err := s.hold()
		if err == nil && !s.Given("reason") {
			err = s.Usage("a nack needs --reason")
		}
		if err != nil {
			return err
		}
		return s.showChange(client.Nack.Do(s.Ctx, s.ops, client.NackRequest{
			Hold: hold, Reason: s.String("reason"), DelayMS: s.Millis("delay"),
		}))
	}),
}
