package main

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/recovery"
)

var recoverCommand = &command{
	Name:    "recover",
	Summary: "mend a damaged store from a copy, or record the loss",
	About: `With no flag it only says what is wrong. A copy may be older than the chain, or damaged elsewhere:
the hashes say where each takes over. A longer copy's further records are taken, and so is evidence
from beside it. What is dropped is kept in torn/. After restoring a backup, run it with --accept-loss.`,
	Example: "irin chain recover --from /backup/chain.jsonl",
	Flags: []flag{
		{Name: "from", Usage: "take what is missing from this `COPY` of the chain"},
		{
			Name: "accept-loss", Kind: cmdline.Switch,
			Usage: "record a loss for every audit to show, even if the chain is sound; end open runs, and void all tokens",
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
	return s.show(result, func(f *text.Fields) { describeRecovery(f, &result) })
}

func describeRecovery(f *text.Fields, result *recovery.Result) {
	kept := text.Count(result.Records, "record")
	switch {
	case result.Outcome == recovery.Sound:
		f.Add("sound", "%s; there is nothing to recover", kept)
	case result.Outcome == recovery.Lost:
		f.Add("loss recorded", "%s kept, %s ended, every token voided", kept, text.Count(result.EndedRuns, "open run"))
		f.Add("take care", "work whose ack was lost may run again\n"+
			"repeat any lost cancel, revocation of a key, rotation, rejection or change of a setting")
	case result.Taken > 0 || result.CopyFault != "" || len(result.MissingEvidence) > 0:
		f.Add("mended", "%s", kept)
	default:
		f.Add("mended", "%s; nothing was lost", kept)
	}
	if result.Taken > 0 {
		f.Add("taken", "%s from the copy", text.Count(result.Taken, "further record"))
		if result.Outcome != recovery.Lost {
			f.Add("take care", "unless the copy has all that was ever acknowledged, run this again with --accept-loss")
		}
	}
	if result.FilesTaken > 0 {
		f.Add("files", "%d taken from beside the copy", result.FilesTaken)
	}
	if result.CopyFault != "" {
		f.Add("not taken", "the rest of the copy: %s", result.CopyFault)
	}
	if missing := result.MissingEvidence; len(missing) > 0 {
		f.Add("missing", "%s, the first %s; the store's audit fails until they are back",
			text.Count(len(missing), "evidence file"), missing[0])
	}
	if result.TornBytes > 0 {
		f.Add("torn", "%s, never acknowledged; the next command that writes sets that aside", text.Count(result.TornBytes, "byte"))
	}
	if result.Cause != "" {
		f.Add("the fault was", "%s", result.Cause)
	}
	if result.SetAside != nil {
		f.Add("set aside", "%s/%s", chain.TornDir, result.SetAside.SHA256)
	}
}
