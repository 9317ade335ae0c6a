package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
)

// DescribeRun adds what ran, with what rights, and what it used. The page, the commands and receipts all say it
// in these words. args are the program's arguments, or nil if the evidence is not at hand.
func DescribeRun(f *text.Fields, run *client.Run, args []string) {
	f.Add("warning", "%s", Warning(run.Hand))
	if run.Grant != nil {
		describeProgram(f, run, args)
		describeRights(f, run.Grant)
	}
	f.Add("peaks", "%s", resources(run.Peaks))
	describeUsage(f, run.Usage)
	if run.Net != nil && run.Net.Refused > 0 {
		lines := []string{fmt.Sprintf("%d by the gateway; `irin runs net` lists all that it was asked", run.Net.Refused)}
		for _, r := range run.Net.Refusals {
			lines = append(lines, text.Line(cmp.Or(r.Host, "-"))+": "+text.Line(r.Reason))
		}
		f.Add("refused", "%s", strings.Join(lines, "\n"))
	}
}

// Warning says what a kind of hand was not kept from, or returns "".
func Warning(hand client.HandKind) string {
	switch hand {
	case client.UnconfinedHand:
		return "UNCONFINED: it could read, change and send all that its user can"
	case client.NetworkedHand:
		return "OPEN NETWORK: it could send what it read anywhere, and nothing records where"
	default:
		return ""
	}
}

func describeProgram(f *text.Fields, run *client.Run, args []string) {
	g, hash := run.Grant, "its file could not be hashed"
	if g.ProgramSHA256 != (client.Grant{}).ProgramSHA256 {
		hash = "sha256 " + g.ProgramSHA256.String()
	}
	f.Add("program", "%s (%s)", text.Line(g.Program), hash)
	if args == nil && g.Args != nil {
		f.Add("arguments", "(in evidence, sha256 %s)", g.Args.SHA256)
	}
	f.Add("arguments", "%s", words(args))
	f.Add("agent", "%s", text.Line(g.Agent))
	f.Add("grant", "level %s, %s", g.Level, run.HandVouchedBy.Meaning())
}

func describeRights(f *text.Fields, g *client.Grant) {
	switch {
	case g.Dir == "":
	case g.Workspace:
		f.Add("folder", "%s, as a private copy", text.Line(g.Dir))
	case g.Level == client.LevelNone:
		f.Add("folder", "%s", text.Line(g.Dir))
	default:
		f.Add("folder", "%s, read-only", text.Line(g.Dir))
	}
	f.Add("may read", "%s", words(g.Read))
	f.Add("variables", "%s", words(g.Env))
	var reach []string
	if g.Net || g.Level == client.LevelNone {
		reach = append(reach, "ALL OF IT")
	}
	if len(g.API) > 0 {
		reach = append(reach, "the model API of "+words(g.API))
	}
	if len(g.Allow) > 0 {
		reach = append(reach, "the hosts "+words(g.Allow))
	}
	f.Add("network", "%s", cmp.Or(strings.Join(reach, "; "), "none"))
	f.Add("limits", "%s", resources(g.Limits))
	f.Add("must pass", "%s", g.Check)
}

func describeUsage(f *text.Fields, u *client.RunUsage) {
	if u == nil || u.Calls == 0 {
		return
	}
	lines := []string{fmt.Sprintf("%s, %d tokens in and %d out", text.Count(u.Calls, "model call"), u.InputTokens, u.OutputTokens)}
	if u.Unpriced < u.Calls {
		lines[0] += ", " + u.Cost.String()
		if u.Unpriced > 0 {
			lines = append(lines, "the cost leaves out "+text.Count(u.Unpriced, "unpriced call"))
		}
	}
	if u.AtReserve > 0 {
		lines = append(lines, fmt.Sprintf("%d counted at the reserve, for want of the provider's figures", u.AtReserve))
	}
	if u.Overshoot > 0 {
		lines = append(lines, text.Count(u.Overshoot, "token")+" more than were reserved")
	}
	f.Add("usage", "%s", strings.Join(lines, "\n"))
}

// words shows a list on one line, so that where each item ends is plain.
func words(list []string) string {
	shown := make([]string, len(list))
	for i, word := range list {
		shown[i] = text.Line(text.ShellWord(word))
	}
	return strings.Join(shown, " ")
}

func resources(r client.Resources) string {
	var parts []string
	if r.Memory > 0 {
		parts = append(parts, "memory "+text.Size(r.Memory))
	}
	if r.Disk > 0 {
		parts = append(parts, "disk "+text.Size(r.Disk))
	}
	if r.Processes > 0 {
		parts = append(parts, fmt.Sprint("processes ", r.Processes))
	}
	return strings.Join(parts, ", ")
}

// A fact is one line of what [DescribeRun] says.
type fact struct{ Label, Value string }

func runFacts(run client.Run) []fact {
	var f text.Fields
	DescribeRun(&f, &run, nil)
	return factsOf(&f)
}

func factsOf(f *text.Fields) (facts []fact) {
	for label, value := range f.All() {
		facts = append(facts, fact{strings.ToUpper(label[:1]) + label[1:], value})
	}
	return facts
}
