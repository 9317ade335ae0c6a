package main

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/cmdline"
	"github.com/irin/irin/internal/recovery"
	"github.com/irin/irin/internal/text"
)

var recoverCommand = &command{
	Name:    "recover",
	Summary: "mend a damaged store from a copy, or record the loss",
	About: `With no flag it only says what is wrong. A copy may be older than the chain, or damaged elsewhere:
the hashes say where each takes over. The chain as it was found is kept in torn/.`,
	Example: "irin chain recover --from /backup/chain.jsonl",
	Flags: []flag{
		{Name: "from", Usage: "take what is missing from this `COPY` of the chain"},
		{
			Name: "accept-loss", Kind: cmdline.Switch,
			Usage: "give up what cannot be mended, end open runs, and record that for every audit to show",
		},
	},
	Run: alone(runRecover),
}

func runRecover(s *session) error {
	dir, err := s.ownDir()
	if err != nil {
		return err
	}
	result, err := recovery.Run(dir, recovery.Request{
		From: s.String("from"), AcceptLoss: s.On("accept-loss"), Options: s.options(),
	})
	if err != nil {
		return err
	}
	return s.show(result, func(f *text.Fields) {
		kept := text.Count(result.Records, "record")
		switch result.Outcome {
		case recovery.Sound:
			f.Add("sound", "%s; there is nothing to recover", kept)
			if result.TornBytes > 0 {
				f.Add("torn", "%s, never acknowledged; the next command that writes sets that aside",
					text.Count(result.TornBytes, "byte"))
			}
		case recovery.Mended:
			f.Add("mended", "%s; nothing was lost", kept)
		case recovery.Lost:
			f.Add("loss recorded", "%s kept, %s ended", kept, text.Count(result.EndedRuns, "open run"))
			f.Add("take care", "work whose ack was lost may run again, and a lost cancel or revocation must be repeated")
		}
		f.Add("the fault was", "%s", result.Cause)
		if result.SetAside != nil {
			f.Add("set aside", "%s/%s", chain.TornDir, result.SetAside.SHA256)
		}
	})
}
