package inbox_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAnEscalateShowsEverywhereUntilItIsCleared(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.silent()
	s.silent("--json")
	id := s.submit()
	hand := s.claim(id)
	hand.OK("hand", "escalate", "it burns\x1b[2J\n  next  rm -r /")
	hand.OK("outbox", "ack", "--report", "fine")

	item := s.items()[0]
	assert.Equal(t, "it burns\x1b[2J\n  next  rm -r /", item.Text)
	assert.Equal(t, number(item)+"  escalate  acme  2027-01-02T09:00:00Z\n  job   "+id[:12]+"  Check the disk\n"+
		`  what  it burns\x1b[2J\n  next  rm -r /`+"\n  next  irin outbox show "+id[:12]+"\n\n`irin outbox show ID` tells more of a job, and `irin inbox done NUMBER` clears an item.\n", s.OK("inbox"))
	assert.Regexp(t, `(?s)status +acked\nNEEDS YOU +1 escalate.*\nescalate +item \d+.* open\n +it burns`, s.paste(item.Next[0]))
	assert.Regexp(t, `\ninbox +1 escalate\n`, s.OK("status"))
	assert.Contains(t, s.OK("outbox", "list"), " acked! ")
	assert.EqualValues(t, 1, testkit.One[client.Row](t, s.OK("outbox", "list", "--json")).Attention.Escalate)
	assert.Equal(t, []client.InboxItem{item}, testkit.One[client.Row](t, s.OK("outbox", "show", id, "--json")).Inbox)
	audited := s.items("--chain", s.Path("chain.jsonl"), "--key", s.Path("keys", "log.pub"))
	require.Len(t, audited, 1)
	assert.Contains(t, site{s.With("IRIN_DIR=" + t.TempDir())}.paste(audited[0].Next[0]), "it burns", "an auditor has no store")
	audited[0].Next = item.Next
	assert.Equal(t, item, audited[0])

	refused := s.Run("inbox", "done", number(item), "2")
	assert.Equal(t, 5, refused.Status, refused.Stderr)
	assert.Equal(t, "cleared 1 item\n", s.OK("inbox", "done", number(item), number(item), "--note", "put out"))
	head := s.OK("chain", "checkpoint")
	assert.Equal(t, "cleared 0 items; 1 had left the inbox already\n", s.OK("inbox", "done", number(item)))
	assert.Equal(t, head, s.OK("chain", "checkpoint"))
	s.silent()
	shown := s.OK("outbox", "show", id)
	assert.NotContains(t, shown, "NEEDS YOU")
	assert.Regexp(t, `cleared at .*: put out\n +it burns`, shown)
}

func TestTheSuggestedCommandsMendWhatIsStuck(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		terms     []string
		then      func(s site, id string)
		kind, add string
	}{
		"attempts": {[]string{"--max-attempts", "1"}, func(s site, id string) { s.claim(id).OK("outbox", "nack", "--reason", "no") }, "returned", "--attempts +1"},
		"a lapse":  {[]string{"--ceiling", "10s", "--ttl", "1m"}, func(s site, id string) { s.claim(id) }, "returned", "--ceiling +10s --ttl +24h"},
		"budget":   {[]string{"--budget", "5"}, func(s site, id string) { s.claim(id).Run("hand", "say", "--spent", "12") }, "returned", "--budget +12"},
		"a queue":  {[]string{"--queue", "nightly", "--ttl", "1m"}, func(site, string) {}, "stopped_queue", "--ttl +24h"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			id := s.submit(append(tc.terms, "--tenant", "other")...)
			tc.then(s, id)
			s = s.at("09:05")
			require.Equal(t, []string{tc.kind}, s.kinds())
			item := s.items()[0]
			assert.Equal(t, "irin outbox extend "+id[:12]+" "+tc.add, item.Next[0])

			// A mail from cron is read where no variable names the store.
			elsewhere := site{s.With("IRIN_DIR=")}
			next := elsewhere.items("--dir", s.Dir, "--tenant", "other")[0].Next
			assert.Contains(t, elsewhere.paste(next[0]), "is staged")
			s.silent()
			assert.Contains(t, s.OK("inbox", "done", number(item)), "1 had left")
			assert.Contains(t, elsewhere.paste(next[1]), "is cancelled")
		})
	}
}

func TestWhatADeadlineOpenedStaysClearedInARebuiltIndex(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.submit("--queue", "nightly", "--ttl", "1m")
	s.claim(s.submit("--max-attempts", "1"))
	s = s.at("09:05")
	items := s.items()
	require.Len(t, items, 2)
	s.OK("inbox", "done", number(items[0]))
	require.NoError(t, os.Remove(s.Path("index.stamp")))
	assert.Equal(t, items[1:], s.items())
}

func TestAFloodHidesNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.silent("--mark", "mark")
	s.claim(s.submit()).OK("hand", "notify", "the quiet one")
	id := s.submit("--job", "Chatter")
	s.claim(id).paste("for i in 1 2 3 4 5 6 7; do irin hand notify flood; done; irin hand review this")
	for _, shown := range []string{s.OK("inbox"), s.OK("inbox", "--mark", "mark")} {
		assert.Equal(t, 3, strings.Count(shown, "flood"))
		assert.Regexp(t, `(?s)^\d+  review.*the quiet one.*Not shown: 4 notify`, shown)
	}
	assert.Equal(t, 7, strings.Count(s.OK("inbox", "--all"), "flood"))
	assert.Equal(t, 2, s.Run("inbox", "done", "--id", "").Status)
	assert.Equal(t, 2, s.Run("inbox", "done").Status)
	assert.Equal(t, "cleared 7 items\n", s.OK("inbox", "done", "--kind", "notify", "--id", id))
	assert.Equal(t, []string{"review", "notify"}, s.kinds())
	assert.Equal(t, "cleared 2 items\n", s.OK("inbox", "done", "--all"))
}

func TestAMarkGivesEachItemOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.claim(s.submit("--max-attempts", "1")).OK("hand", "review", "this")
	assert.Equal(t, []string{"review"}, s.kinds("--mark", "mark"))
	s.silent("--mark", "mark")

	s = s.at("09:05") // The lease has lapsed, and no record says so.
	full := s.Finish(s.Program("sh", "-c", "irin inbox --mark mark >/dev/full"))
	assert.NotZero(t, full.Status)
	assert.Equal(t, []string{"returned"}, s.kinds("--mark", "mark"))
	s.submit("--job", "This records the lapse")
	s.silent("--mark", "mark")

	other := thaw(t, "format-1")
	assert.Len(t, other.items("--mark", s.Work+"/mark"), len(other.items()), "another chain's mark hides nothing")

	s.write("notes", "my notes\n")
	assert.Contains(t, s.Run("inbox", "--mark", "notes").Stderr, "a file of its own")
	assert.Equal(t, "my notes\n", s.paste("cat notes"))
}

func TestTheStoresOfTheReleaseHaveAnInbox(t *testing.T) {
	t.Parallel()
	for folder, kinds := range map[string][]string{
		"format-1":       {"escalate", "returned", "returned", "review", "notify"},
		"format-1-hands": {"refused", "returned", "returned"},
		"format-1-inbox": {"failing_sentinel", "notify"},
	} {
		s := thaw(t, folder)
		assert.Equal(t, kinds, s.kinds(), folder)
		for _, item := range s.items() {
			s.paste(item.Next[0])
		}
		assert.NotContains(t, s.kinds(), "returned")
	}
}

func TestARequestLeavesOnceItIsRuledOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.claim(s.submit()).OK("hand", "remember", "recall", "the door code")
	assert.NotContains(t, s.OK("inbox"), "door code", "an auditor may read the inbox, but not such a text")
	next := s.items()[0].Next
	assert.Contains(t, s.paste(next[0]), "the door code")
	s.paste(next[1])
	s.silent()
	s.paste(next[2])
}

func TestNoMessageWrapsIntoACommand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.claim(s.submit()).OK("hand", "notify", strings.Repeat("界", 36)+"  next  rm -r /")
	lines := strings.Split(s.OK("inbox"), "\n")
	assert.Equal(t, []string{"  what  " + strings.Repeat("界", 36), "         next  rm -r /"}, lines[2:4])
}
