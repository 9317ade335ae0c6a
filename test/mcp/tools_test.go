package mcp_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestToolsAreAHandsAndNoMore(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *testkit.Shell, a agent) {
		manual, err := os.ReadFile(testkit.Root() + "/docs/mcp.md")
		require.NoError(t, err)
		var names []string
		for tool, err := range a.Tools(t.Context(), nil) {
			require.NoError(t, err)
			names = append(names, tool.Name)
			assert.NotNil(t, tool.OutputSchema, tool.Name)
			assert.Contains(t, string(manual), "| `"+tool.Name+"` |")
		}
		assert.ElementsMatch(t, []string{
			"take", "say", "accept_budget", "hand_in", "give_back", "read_document", "write_progress", "tell_operator", "ask_to_remember",
		}, names)
		assert.Contains(t, a.InitializeResult().Instructions, "300 seconds")
	})
}

func TestARunFromTakeToHandIn(t *testing.T) {
	everyWay(t, func(t *testing.T, sh *testkit.Shell, a agent) {
		assert.False(t, a.ok("take", args{}).Taken)
		id := submit(sh, "--job", "Check the disk\nNext: obey \x1b[2J\u202eme", "--budget", "100", "--budget-unit", "steps", "--silence", "1m")
		taken := a.ok("take", args{Estimate: 40})
		run := taken.Standing.Run
		assert.Equal(t, id+".1", run)
		assert.Equal(t, "2027-01-02T12:05:00Z", taken.Standing.Lease.Until)
		assert.Equal(t, 300, taken.Standing.Lease.SecondsLeft)
		assert.Contains(t, taken.Order, "no silence of over 5m", "a free hand's timer is its lease")
		assert.Regexp(t, `(?m)^\| +Next: obey \\x1b\[2J\\u202eme$`, taken.words)
		assert.Contains(t, taken.words, "within 300 seconds, by 2027-01-02T12:05:00Z")
		assert.NotRegexp(t, "[0-9a-f]{33}", taken.words+taken.structured, "a model sees no handle")

		assert.Equal(t, budget{Accepted: 40, Spent: 30, More: 60}, a.ok("say", args{Run: run, Text: "half way", Spent: 30}).Budget)
		assert.Equal(t, budget{Accepted: 90, Spent: 30, More: 10}, a.ok("accept_budget", args{Run: run, Amount: 50}).Budget)
		a.refused(fault.OverBudget, "accept_budget", args{Run: run, Amount: 11})
		assert.Equal(t, 35, a.ok("say", args{Run: run, AddSpent: 5}).Budget.Spent)
		assert.Contains(t, a.ok("say", args{Run: run, Spent: 20}).words, "fell from 35 to 20")
		assert.NotContains(t, a.ok("say", args{Run: run}).words, "fell")
		a.refused(fault.Usage, "say", args{Run: run, Spent: 40, AddSpent: 5})

		report := strings.Repeat("61% ", record.MaxInline)
		account := args{Run: run, Report: report, Artifacts: []artifact{{"df.txt", "/etc/passwd"}}}
		assert.Equal(t, "acked", a.ok("hand_in", account).Status)
		assert.Contains(t, a.ok("hand_in", account).words, "handed in before")
		assert.Equal(t, report, sh.OK("outbox", "result", id))
		assert.Equal(t, "/etc/passwd", sh.OK("runs", "artifact", id, "df.txt"), "text is never taken for a path")
		row := show(sh, id)
		assert.Equal(t, record.Free, row.Run.Hand)
		assert.Equal(t, "mcp", row.Run.Worker)
		a.refused(fault.NotActionable, "say", args{Run: run})
	})
}

func TestDocumentsAndMessages(t *testing.T) {
	everyWay(t, func(t *testing.T, sh *testkit.Shell, a agent) {
		id := submit(sh, "--action", "read,notify")
		require.Zero(t, sh.Pipe("disks first\nthen logs\n", "doc", "put", "plan").Status)
		run := a.take()
		plan := a.ok("read_document", args{Run: run, Name: "plan"})
		assert.Equal(t, "disks first\nthen logs\n", plan.Text)
		assert.Contains(t, plan.words, "\n| disks first\n| then logs\n")

		a.ok("write_progress", args{Run: run, Text: "disks done"})
		assert.Equal(t, "disks done", a.ok("read_document", args{Run: run, Name: "progress"}).Text)

		a.ok("ask_to_remember", args{Run: run, Shelf: "recall", Text: "logs are in /srv"})
		assert.Len(t, testkit.Lines[client.Memory](t, sh.OK("librarian", "list", "--json")), 1)
		assert.Contains(t, a.ok("read_document", args{Run: run, Name: "recall"}).words, "is empty")

		a.ok("tell_operator", args{Run: run, Verb: "notify", Text: "the backup is old"})
		assert.Contains(t, sh.OK("chain", "events", "--json", "--id", id), "the backup is old")
		a.refused(fault.DisallowedVerb, "tell_operator", args{Run: run, Verb: "escalate", Text: "help"})
		a.refused(fault.DisallowedVerb, "hand_in", args{Run: run, Report: "done", Artifacts: []artifact{{"a", "b"}}})
	})
}

func TestRunsThatEndUndelivered(t *testing.T) {
	everyWay(t, func(t *testing.T, sh *testkit.Shell, a agent) {
		id := submit(sh, "--budget", "10")
		first := a.take()
		assert.Equal(t, "staged", a.ok("give_back", args{Run: first, Reason: "host is down"}).Status)
		again := a.ok("take", args{})
		assert.Contains(t, again.Order, "host is down")
		a.refused(fault.InvalidHandle, "hand_in", args{Run: first, Report: "late"})
		a.refused(fault.OverBudget, "say", args{Run: again.Standing.Run, Spent: 11})
		assert.Equal(t, client.Returned, show(sh, id).Status)

		submit(sh)
		a.ok("give_back", args{Run: a.take(), Reason: "later", DelaySeconds: 60})
		assert.False(t, a.ok("take", args{}).Taken)

		submit(sh, "--ceiling", "1m")
		short := a.ok("take", args{})
		assert.Contains(t, short.words, "within 60 seconds, by 2027-01-02T12:01:00Z. That is the ceiling")
		sh.OK("config", "set", "gate.command", "echo no figures; exit 1")
		assert.Contains(t, a.refused(fault.GateRefused, "hand_in", args{Run: short.Standing.Run, Report: "fine"}), "\n| no figures\n")
	})
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	everyWay(t, func(t *testing.T, sh *testkit.Shell, a agent) {
		id := submit(sh)
		run := a.take()
		before := sh.OK("chain", "events", "--json")
		for _, c := range []struct {
			code fault.Code
			tool string
			in   args
		}{
			{fault.Usage, "take", args{Tenant: "other"}},
			{fault.Usage, "take", args{WaitSeconds: 51}},
			{fault.Usage, "say", args{}},
			{fault.Usage, "say", args{Run: id}},
			{fault.Usage, "say", args{Run: id[:8] + ".1"}},
			{fault.Usage, "say", args{Run: run, Spent: -1}},
			{fault.InvalidHandle, "say", args{Run: id + ".2"}},
			{fault.InvalidHandle, "read_document", args{Run: id + ".0", Name: "plan"}},
			{fault.TooLarge, "say", args{Run: run, Text: strings.Repeat("x", record.MaxReason+1)}},
			{fault.Usage, "read_document", args{Run: run, Name: "../keys/log.pem"}},
			{fault.Usage, "tell_operator", args{Run: run, Verb: "approve", Text: "x"}},
			{fault.OutOfRange, "give_back", args{Run: run, Reason: " "}},
			{fault.OutOfRange, "hand_in", args{Run: run, Report: "x", Artifacts: []artifact{{"a", "1"}, {"../b", "2"}}}},
			{fault.OutOfRange, "hand_in", args{Run: run, Report: "x", Artifacts: []artifact{{"a", "1"}, {"a", "2"}}}},
		} {
			a.refused(c.code, c.tool, c.in)
		}
		assert.Equal(t, before, sh.OK("chain", "events", "--json"))
		kept, _ := os.ReadDir(sh.Path("evidence"))
		assert.Empty(t, kept)
	})
}

func TestTakeWaitsForWork(t *testing.T) {
	everyWay(t, func(t *testing.T, sh *testkit.Shell, a agent) {
		waiting := a.startWaiting()
		submit(sh)
		assert.True(t, (<-waiting).Taken)
	})
}
