package succession_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// state is what an operator can see of all that is carried.
func (s site) state() (seen []string) {
	for _, command := range []string{
		"config list", "price list", "sentinel list", "token list", "spend", "doc show plan", "doc show progress", "doc show recall",
	} {
		// Each log has its own records, and irin is the author of those that it carries.
		seen = append(seen, regexp.MustCompile(`seq \d+| (test|irin) `).ReplaceAllString(s.OK(strings.Fields(command)...), "-"))
	}
	return seen
}

func TestTheNextLogCarriesOn(t *testing.T) {
	s := stillSite(t)
	live, revoked := s.fill()
	before := s.state()
	for range 2 {
		s.succeed()
	}
	s.checkLinks()
	assert.Equal(t, before, s.state())
	assert.Regexp(t, `(?s)origin +example.com/ops/3\n.*follows +example.com/ops/2\n.* 900 of 1000 tokens`, s.OK("status"))
	assert.Empty(t, s.OK("outbox", "list", "--json"))

	s.refuses(fault.Conflict, "was revoked", "key", "enroll", "stolen.pub")
	s.refuses(fault.UnknownKey, "revoked", order("new", "--sign-key", "stolen.pem")...)
	s.refuses(fault.Conflict, "in an earlier log", order("first")...)
	s.refuses(fault.Conflict, "already", "escalation", "add", "--id", "disk", "again")
	s.refuses(fault.Conflict, "enrolled already", "arm", "enroll", "desk.pub")
	s.refuses(fault.Dropped, "it leaked", "doc", "show", "roadmap")
	assert.NotNil(t, testkit.One[client.Doc](t, s.OK("doc", "log", "progress", "--json")).By, "a hand's words are not made the operator's")
	assert.Contains(t, s.OK("inbox"), "in an earlier log, a council call cost more")
	s.OK("spend", "--acknowledge")
	assert.Empty(t, s.OK("inbox"))

	server := s.Serve()
	server.Client(live).OK("status")
	site{server.Client(revoked)}.refuses(fault.Unauthorized, "", "status")

	row := s.submit("new", "--sign-key", "laptop.pem")
	s.hand().OK("outbox", "ack", "--report", "62%", "--worker-key", s.Path("keys", "worker.pem"))
	assert.Contains(t, s.Pipe(s.OK("chain", "prove", row.ID.String()), "verify", "--key", s.Path("keys", "log.pub")).Stdout, "verified_exact")

	s.OK("librarian", "reject", s.request("approved"))
	s.Nowhere("", "host-3 logs to")
}

func TestTheArchiveCanBeReadAnywhereAndNeverWritten(t *testing.T) {
	s := stillSite(t)
	first, err := os.ReadFile(s.Path("keys", "log.pub"))
	require.NoError(t, err)
	id := s.submit("first").ID.String()
	s.hand().OK("outbox", "ack", "--report", "61%", "--artifact", s.write("usage.csv", "/var,61%\n"))
	s.write("checkpoint", s.OK("chain", "checkpoint"))
	s.OK("key", "rotate")
	signed := s.write("signed", s.Pipe(s.OK("propose", "--job", "Late.", "--subject", "x"), "sign").Stdout)
	old := s.at(s.succeed().Archive)
	s.OK("key", "rotate")

	closed := old.chain()
	s.write("receipt", old.OK("chain", "prove", id))
	assert.Contains(t, s.OK("verify", "receipt", "--key", s.write("first.pub", string(first))), "acked")
	for _, args := range [][]string{{"config", "set", "lane.external", "1"}, {"doc", "put", "plan", "usage.csv"}, {"claim"}, {"chain", "succeed"}} {
		old.refuses(fault.NotActionable, "is closed", args...)
	}
	assert.NotZero(t, old.Run("chain", "recover", "--accept-loss").Status)
	require.NoError(t, filepath.WalkDir(old.Dir, func(path string, _ fs.DirEntry, err error) error {
		assert.NotContains(t, path, ".pem")
		return err
	}))
	s.refuses(fault.WrongAudience, "which is closed", "chain", "append", signed)
	s.refuses(fault.NotFound, "archive/0001-", "outbox", "show", id)
	s.refuses(fault.OtherLog, "a log that came before this one", "chain", "verify", "--checkpoint", "checkpoint")
	s.refuses(fault.BadChain, "together with its predecessors", "chain", "verify", "--key", "first.pub")
	s.refuses(fault.Usage, "quick", "chain", "verify", "--quick", "--predecessor", old.Dir)

	moved := s.at(filepath.Join(s.Work, "elsewhere"))
	require.NoError(t, os.Rename(old.Dir, moved.Dir))
	assert.Equal(t, "/var,61%\n", moved.OK("runs", "artifact", id, "usage.csv"))
	moved.OK("report", "--output", "report.html")
	moved.refuses(fault.BadKey, "no private key", "chain", "prove", id)
	require.NoError(t, os.Symlink(moved.Dir, old.Dir))
	old.OK("chain", "prove", id)
	assert.Equal(t, closed, moved.chain())

	audit := func(s site, flags ...string) verify.Report {
		return testkit.One[verify.Report](t, s.OK(append([]string{"chain", "verify", "--json"}, flags...)...))
	}
	before, after := audit(moved, "--checkpoint", moved.Path("final.checkpoint")), audit(s, "--quick")
	assert.Equal(t, []any{after.LogID, before.LogID}, []any{before.Closed.Next, after.Predecessor.LogID})
	assert.Contains(t, strings.Join(after.NotChecked, "\n"), "the predecessor example.com/ops,")
	for _, key := range []string{"first.pub", s.Path("keys", "log.pub")} { // each has sealed only one of the two
		both := audit(s, s.Path(chain.ChainFile), "--key", key, "--predecessor", moved.Path(chain.ChainFile), "--checkpoint", "checkpoint")
		assert.Contains(t, strings.Join(both.Predecessor.Report.Checked, "\n"), "as a checkpoint signed them")
	}

	require.NoError(t, os.RemoveAll(s.Path("archive")))
	second := s.succeed()
	s.checkLinks()
	s.refuses(fault.BadLink, "the one that may follow", "chain", "verify", "--predecessor", moved.Dir)
	s.OK("chain", "verify", "--predecessor", moved.Dir, "--predecessor", second.Archive)
}

func TestARefusalNamesWhatSettlesIt(t *testing.T) {
	s := stillSite(t)
	s.submit("returned", "--max-attempts", "1", "--action", "read,escalate")
	hand := s.hand()
	hand.OK("hand", "escalate", "the disk has bad sectors")
	hand.OK("outbox", "nack", "--reason", "no")
	s.submit("staged", "--tenant", "beta")
	s.submit("expires", "--ttl", "1m")
	s = site{s.With("IRIN_NOW=2027-01-02T10:00:00Z")}

	before := s.chain()
	said := s.refuses(fault.NotActionable, "1 staged directive; 1 returned directive; 2 items in the inbox", "chain", "succeed")
	assert.Equal(t, before, s.chain())
	assert.NoDirExists(t, s.Path("archive"))
	for part := range strings.SplitSeq(said, "`") {
		if command, ok := strings.CutPrefix(part, "irin outbox cancel "); ok {
			s.OK(append([]string{"outbox", "cancel"}, strings.Fields(command)...)...)
		}
	}
	s.refuses(fault.NotActionable, "unfinished work: 1 item in the inbox", "chain", "succeed")
	s.OK("inbox", "done", "--all")

	require.NoError(t, os.Symlink(t.TempDir(), s.Path("archive")))
	s.refuses(fault.IO, "is a link or a mount", "chain", "succeed")
	require.NoError(t, os.Remove(s.Path("archive")))
	assert.Equal(t, int64(1), s.succeed().Expired)
}

func TestAStoreOfTheFirstReleaseCanBeSucceeded(t *testing.T) {
	t.Parallel()
	s := site{testkit.NewShell(t).With("IRIN_NOW=2027-03-01T00:00:00Z")}
	require.NoError(t, os.CopyFS(s.Dir, os.DirFS(filepath.Join(testkit.Root(), "testdata", "format-1", "store"))))
	require.NoError(t, os.Chmod(s.Path("keys", "log.pem"), 0o600))
	for _, row := range testkit.Lines[client.Row](t, s.OK("outbox", "list", "--json", "--status", "returned")) {
		s.OK("outbox", "cancel", row.ID.String())
	}
	for _, e := range testkit.Lines[client.Escalation](t, s.OK("escalation", "list", "--json")) {
		if e.Status != client.Answered {
			s.OK("escalation", "cancel", e.ID)
		}
	}
	for _, m := range testkit.Lines[client.Memory](t, s.OK("librarian", "list", "--json")) {
		s.OK("librarian", "reject", strconv.FormatInt(m.Request, 10))
	}
	s.OK("inbox", "done", "--all")
	s.succeed()
	s.checkLinks()
	assert.Equal(t, "Keep the disks below 80%.\n", s.OK("doc", "show", "plan"))
}
