package hands

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// rawCall defines a function that makes a call as `irin hand` does, without any check of the CLI's
// and without the cost of starting it. The next `irin hand` is answered after it.
const rawCall = `rawCall() { n=$((n+1)); mkdir "$IRIN_HAND/$n"; printf '%s\n%s' "$1" "$2" >"$IRIN_HAND/$n/call"; echo $n >"$IRIN_HAND/knock"; }
`

// bothHands runs a test with a function that plays a line of shell as a pool hand, and with one
// that plays it as a free hand. Each returns what it printed.
func bothHands(t *testing.T, test func(s *site, play func(id, script string) string)) {
	t.Helper()
	t.Run("pool", func(t *testing.T) {
		s := newSite(t)
		test(s, func(id, script string) string { return s.deliver(id, "exec 2>&1; "+script) })
	})
	t.Run("free", func(t *testing.T) {
		s := newSite(t)
		test(s, func(id, script string) string {
			hand := s.claim(id)
			defer hand.OK("outbox", "ack")
			return s.Start(hand.Program("sh", "-c", "exec 2>&1; "+script)).Exits(0)
		})
	})
}

func TestEachVerbAllowsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	bothHands(t, func(s *site, play func(id, script string) string) {
		const calls = `for call in "attach --name a -" "notify x" "review x" "escalate x"; do
			echo x | irin hand $call 2>/dev/null; printf $?; done`
		for verb, statuses := range map[string]string{"read": "3333", "report": "0333", "notify": "3033", "review": "3303", "escalate": "3330"} {
			assert.Equal(s.t, statuses, play(s.submit(verb, "--action", verb), calls), verb)
		}
		assert.Len(s.t, s.records("attach", "notify", "review", "escalate"), 4)
		assert.Len(s.t, s.records("directive"), 5, "a message became a directive")
	})
}

func TestTheRulesHoldWithoutTheCLI(t *testing.T) {
	s := newSite(t)
	other := s.submit("other")
	s.deliver(other, "echo another | irin hand attach --name a -")
	file := s.row(other).Run.Artifacts[0].File
	calls := []struct{ call, code string }{
		{`{"message":{"verb":"notify","text":"x"}}`, "disallowed_verb"},
		{`{"message":{"verb":"directive","text":"x"}}`, "out_of_range"},
		{`{"file":"a"}`, "disallowed_verb"},
		{`{"file":"../a"}`, "out_of_range"},
		{fmt.Sprintf(`{"attach":{"name":"a","sha256":"%s","size":%d}}`, file.SHA256, file.Size), "usage"},
		{`{"accept":-5}`, "out_of_range"},
		{`{"say":{"spent":-1}}`, "out_of_range"},
		{`{"say":{"quiet_for_ms":1800001}}`, "out_of_range"},
		{`{"say":{},"accept":1}`, "usage"},
		{`{"remember":{"shelf":"plan","text":"x"}}`, "out_of_range"},
		{`{"doc":"recall","tenant":"other"}`, "usage"},
	}
	script, want := rawCall, ""
	for _, c := range calls {
		script += "rawCall '" + c.call + "'\n"
		want += c.code + "\n"
	}
	script += `irin hand doc plan; for i in $(seq $n); do grep -o '"error":"[a-z_]*' "$IRIN_HAND/$i/answer"; done | cut -d'"' -f4`
	assert.Equal(t, want, s.deliver(s.submit("job", "--action", "read", "--budget", "9"), script))
	assert.Len(t, s.records("attach", "notify", "accept", "say", "remember"), 1)
}

func TestAChattyHandDoesNotFloodTheChain(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	s.deliver(id, rawCall+`for i in $(seq 100); do rawCall '{"say":{"text":"step '$i'","spent":'$i'}}'; done
		irin hand doc plan; seq 100000 >&2`)
	run := s.row(id).Run
	assert.EqualValues(t, 100, run.Spent, "what was held back was not counted")
	assert.LessOrEqual(t, int64(len(s.records("say"))), 21+run.DurationMS/5000)
	assert.Len(t, s.records("output"), 1)
	assert.Contains(t, s.OK("runs", "log", id), "step 49\nstep 50\nstep 51\n")
}

func TestCallsPastTheLimitsLeaveNoFiles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ call, folder string }{
		"attach":   {`'{"file":"a"}' $i`, "evidence"},
		"progress": {`'{"progress":"'$i'"}'`, "evidence"},
		"remember": {`'{"remember":{"shelf":"recall","text":"'$i'"}}'`, "memory"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.deliver(s.submit("job"), rawCall+`for i in $(seq 105); do rawCall `+c.call+`; done
				irin hand doc plan; grep -q too_large "$IRIN_HAND/101/answer"`)
			files, err := os.ReadDir(s.Path(c.folder))
			require.NoError(t, err)
			assert.Len(t, s.records(name), 100)
			args := s.runs()[0].Grant.Args.SHA256.String()
			files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.Name() == args })
			assert.Equal(t, 100, len(files)) //nolint:testifylint // Len would print them all.
		})
	}
}

func TestAFreeHandsCallsRenewItsLeaseAndCountItsSpending(t *testing.T) {
	s := newSite(t, "--test")
	s.skipAhead(0)
	id := s.submit("job", "--budget", "10")
	hand := s.claim("--lease", "1m")
	for _, ahead := range []time.Duration{30, 65, 100} {
		s.skipAhead(ahead * time.Second)
		hand = hand.With(s.Env...)
		hand.OK("hand", "say", "--spent", "10")
	}
	assert.Equal(t, 3, hand.Run("hand", "say", "--spent", "11").Status)
	s.ended(id, client.Returned, record.Budget)
	assert.Equal(t, 5, hand.Run("hand", "say", "more").Status)
}

func TestAHandReadsTheDocumentsAndWritesOnlyProgress(t *testing.T) {
	t.Parallel()
	bothHands(t, func(s *site, play func(id, script string) string) {
		s.OK("doc", "put", "plan", s.write("plan.md", "first the disks\n"))
		s.OK("doc", "put", "plan", s.write("other.md", secret), "--tenant", "other")
		id := s.submit("job")
		assert.Equal(s.t, "first the disks\nrefused with 3\n", play(id,
			`irin hand doc plan; echo half | irin hand doc put progress; irin hand doc put plan plan.md 2>/dev/null; echo refused with $?`))
		doc := testkit.One[client.Doc](s.t, s.OK("doc", "show", "progress", "--json"))
		assert.Equal(s.t, []string{"half\n", id}, []string{*doc.Text, doc.By.String()})
		assert.Empty(s.t, s.OK("doc", "show", "progress", "--tenant", "other"))
	})
}

func TestAMemoryIsUnreadableUntilApprovedAndStaysWithItsTenant(t *testing.T) {
	t.Parallel()
	for _, shelf := range []string{"identity", "recall"} {
		t.Run(shelf, func(t *testing.T) {
			bothHands(t, func(s *site, play func(id, script string) string) {
				read := "irin hand doc " + shelf
				s.write("memo", secret) // A pool hand's command line is kept with its grant.
				assert.Empty(s.t, play(s.submit("asks"), "irin hand remember "+shelf+" $(cat memo); "+read))
				assert.Empty(s.t, s.OK("doc", "show", shelf))
				s.Start(s.Program("grep", "-r", "--exclude-dir=memory", secret, s.Dir)).Exits(1)

				request := strconv.FormatInt(testkit.One[client.Memory](s.t, s.OK("librarian", "list", "--json")).Request, 10)
				assert.Empty(s.t, s.OK("librarian", "list", "--json", "--tenant", "other"))
				s.irin("librarian", "show", request, "--tenant", "other").Exits(5)
				s.irin("librarian", "approve", request, "--tenant", "other").Exits(5)
				s.OK("librarian", "approve", request)
				assert.Equal(s.t, strings.ReplaceAll(secret, "-", "+")+"\n", play(s.submit("reads"), read+" | tr - +")) // a report is kept

				s.Env = append(s.Env, "IRIN_TENANT=other")
				assert.NotContains(s.t, play(s.submit("stranger"), read+" && "+read+" --tenant acme; true"), secret)

				s.OK("librarian", "reject", request, "--tenant", "acme")
				assert.Empty(s.t, s.OK("doc", "show", shelf, "--tenant", "acme"))
				s.Start(s.Program("grep", "-r", secret, s.Dir)).Exits(1)
			})
		})
	}
}
