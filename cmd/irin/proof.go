package main

import (
	"strings"

	"github.com/irin/irin/client"
)

var checkpointCommand = &command{
	Name:    "checkpoint",
	Summary: "print a signed note of the whole chain, to keep elsewhere",
	About: "`irin chain verify --checkpoint FILE` then shows if the chain was cut short or rewritten, even with its\n" +
		"own key. The form is C2SP's, which `irin key show log --vkey` lets other tools check.",
	Example: "irin chain checkpoint > checkpoint.txt",
	Run: connected(func(s *session) error {
		checkpoint, err := client.SignCheckpoint.Do(s.Ctx, s.ops, client.Empty{})
		switch {
		case err != nil:
			return err
		case s.On("json"):
			return s.JSON(checkpoint)
		}
		return s.raw(strings.NewReader(checkpoint.Note))
	}),
}

var proveCommand = &command{
	Name:    "prove",
	Args:    "ID",
	Summary: "print a receipt for one directive, which shows nothing of any other",
	Example: `irin chain prove 3f9c > receipt.json
irin verify receipt.json --key log.pub`,
	Run: connected(func(s *session) error {
		receipt, err := client.Prove.Do(s.Ctx, s.ops, s.target())
		if err == nil {
			s.JSONLine(receipt.Receipt)
		}
		return err
	}),
}
