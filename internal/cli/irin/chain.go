package irin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/recovery"
	"github.com/irin/irin/internal/rules/record"
)

var chainCommand = &command{
	Use:     "chain",
	Summary: "audit, read, append to, repair and close the log",
	Sub: []*command{
		auditCommand, eventsCommand, checkpointCommand, cosignerCommand, proveCommand, bundleCommand, appendCommand, recoverCommand, succeedCommand,
	},
}

var (
	afterFlag        = &cmdline.Number{Name: "after", Default: -1, Usage: "start after the record numbered `SEQ`"}
	followEventsFlag = &cmdline.Switch{Name: "follow", Usage: "keep printing new records as they are written"}
	eventsIDFlag     = &cmdline.String{Name: "id", Usage: "only the records of the directive with this `ID`"}
	eventsLimitFlag  = &cmdline.Number{Name: "limit", Positive: true, Usage: "stop after `N` records"}
	fromFlag         = &cmdline.String{Name: "from", Usage: "take what is missing from this `COPY` of the chain, or backup"}
	acceptLossFlag   = &cmdline.Switch{Name: "accept-loss", Usage: "record a loss for every audit to show, even if the chain is sound; end open runs, and void all tokens"}
)

var eventsCommand = &command{
	Use:     "events",
	Summary: "print the chain's records, oldest first",
	About:   "With --json it prints the chain's own lines, byte for byte. To go on later, give the last seq to --after.",
	Example: "irin chain events --after 120 --follow --json",
	Flags:   []flag{afterFlag, followEventsFlag, eventsIDFlag, eventsLimitFlag},
	Run:     connected(runEvents),
}

func runEvents(s *session) error {
	req := client.EventsRequest{Scope: s.scope(), ID: eventsIDFlag.Value(), From: afterFlag.Value() + 1, Limit: int(eventsLimitFlag.Value())}
	if followEventsFlag.Value() {
		if chainFlag.IsSet() {
			return s.Usage("--follow needs a store: a chain file is read as it was when it was verified")
		}
		req.WaitMS = longPoll.Milliseconds()
	}
	for {
		events, err := client.ReadEvents.Do(s.Ctx, s.conn, req)
		if err != nil || len(events.Lines) == 0 && !followEventsFlag.Value() {
			return err
		}
		if req.LogID != (chain.Hash{}) && req.LogID != events.LogID {
			s.Notef("the log was closed, and the next one, %s, starts again at seq 0", events.LogID)
		}
		for _, line := range events.Lines {
			if err := s.printEvent(line, events.Tokens); err != nil {
				return err
			}
		}
		req.From, req.LogID = events.Next, events.LogID
		if eventsLimitFlag.IsSet() {
			req.Limit -= len(events.Lines)
			if req.Limit <= 0 {
				return nil
			}
		}
		if err := s.Out.Flush(); err != nil {
			return err
		}
	}
}

func (s *session) printEvent(line []byte, tokens []client.Author) error {
	if s.WantsJSON() {
		s.JSONLine(line)
		return nil
	}
	r, err := chain.Parse(line)
	if err != nil {
		return err
	}
	id, gist := gistOf(r)
	event := fmt.Sprintf("%-6d  %s  %-12s  %-12s  %-12s  ", r.Seq, text.Time(r.At), r.Kind, cmp.Or(id, "-"), authorOf(r, tokens))
	// A narrow terminal has no room for the gist, which then gets a line of its own. For grep, a record stays one line.
	const leastRoom, inPipe = 24, 100
	switch width := cmdline.Width(); {
	case !cmdline.ToTerminal():
		s.Printf("%s", strings.TrimRight(event+cmdline.ClipEnd(text.Line(gist), inPipe), " "))
		return nil
	case gist != "" && width-len(event) < leastRoom:
		s.Printf("%s", cmdline.ClipEnd(strings.TrimRight(event, " "), width))
		event = "        "
	}
	s.Printf("%s", cmdline.ClipEnd(text.Line(strings.TrimRight(event+gist, " ")), cmdline.Width()))
	return nil
}

// authorOf says in a word who made a record.
func authorOf(r chain.Record, tokens []client.Author) string {
	by, _ := record.ParseAuthor(r.By)
	if i := slices.IndexFunc(tokens, func(t client.Author) bool { return t.Token == by.Token }); i >= 0 {
		by = tokens[i]
	}
	return briefly(&by)
}

// gistOf picks the most telling members of a record, whatever its kind.
func gistOf(r chain.Record) (id, gist string) {
	type order struct {
		ID  string `json:"id"`
		Job string `json:"job"`
	}
	var b struct {
		order
		Envelope order `json:"envelope"`
		Account  struct {
			Report string `json:"report"`
		} `json:"account"`
		Grant struct {
			Program string `json:"program"`
		} `json:"grant"`
		Model  string `json:"model"`
		Origin string `json:"origin"`
		Tenant string `json:"tenant"`
		Name   string `json:"name"`
		KeyID  string `json:"kid"`
		Key    string `json:"key"`
		Value  string `json:"value"`
		Worker string `json:"worker"`
		Cause  string `json:"cause"`
		Reason string `json:"reason"`
		Text   string `json:"text"`
		SHA256 string `json:"sha256"`
	}
	_ = json.Unmarshal(r.Body, &b) // a member of another type is merely not shown
	if r.Kind == "config" {
		return "", b.Key + " = " + b.Value
	}
	if strings.HasPrefix(r.Kind, "evidence.") {
		b.Name = b.SHA256[:min(len(b.SHA256), 12)]
	}
	if b.Worker == record.Unnamed {
		b.Worker = ""
	} else if b.Worker != "" {
		b.Worker = fmt.Sprintf("calling itself %q", b.Worker)
	}
	words := []string{b.Envelope.Job, b.Origin, b.Tenant, b.Name, b.KeyID, b.Worker, b.Grant.Program, b.Model, b.Cause, b.Reason, b.Text, b.Account.Report}
	id = cmp.Or(b.ID, b.Envelope.ID)
	return text.ShortID(id), strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ": ")
}

var recoverCommand = &command{
	Use:     "recover",
	Summary: "repair a damaged store from a copy, or record the loss",
	About: `With no flag it only says what is wrong. The copy may be older than the chain, or damaged in another
place: the hashes show which parts of each are sound. If the copy is longer its further records are
taken, and so are the evidence files beside it. Whatever is dropped is kept in torn/.
After putting a plain copy of a store back, run it with --accept-loss.`,
	Example: "irin chain recover --from /mnt/backup/irin",
	Flags:   []flag{fromFlag, acceptLossFlag},
	Run: standalone(func(s *session) error {
		dir, err := s.ownDir()
		if err != nil {
			return err
		}
		result, err := recovery.Run(dir, recovery.Request{
			From: fromFlag.Value(), AcceptLoss: acceptLossFlag.Value(), Options: s.options(),
		})
		if err != nil {
			return err
		}
		return s.show(result, func(f *text.Fields) { describeRecovery(f, &result) })
	}),
}

const afterLoss = "work whose ack was lost may run again\n" +
	"repeat any lost cancel, drop, revocation of a key, rotation, rejection or change of a setting"

func describeRecovery(f *text.Fields, result *recovery.Result) {
	kept := text.Count(result.Records, "record")
	switch {
	case result.Outcome == recovery.Sound:
		f.Add("sound", "%s; there is nothing to recover", kept)
	case result.Outcome == recovery.Lost:
		f.Add("loss recorded", "%s kept, %s ended, every token voided", kept, text.Count(result.EndedRuns, "open run"))
		f.Add("take care", afterLoss)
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
		f.Add("missing", "%s, the first %s; the store's audit fails until they are back, or dropped as lost",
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
