package keeping_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

const toldOfDrop = `dropped: .* was dropped at \S+: it leaked`

func (s site) audit() verify.Report {
	s.T.Helper()
	return testkit.One[verify.Report](s.T, s.OK("chain", "verify", "--json"))
}

func TestADropDeletesEveryCopyAndAllWhoAskAreTold(t *testing.T) {
	s := newSite(t)
	id, other := s.deliver(secret), s.deliver("harmless")
	s.write(s.Path("evidence", ".tmp-123"), secret[:12])
	s.write(s.Path("torn", hashOf(secret)), secret)
	assert.Contains(t, s.OK("runs", "show", id), hashOf(secret)[:12])
	assert.Contains(t, s.OK("evidence", "drop", hashOf(secret), "--dry-run"), "would be dropped")
	assert.FileExists(t, s.evidence(secret))

	first := s.drop(secret)
	s.Nowhere(first, secret)
	report := s.audit()
	assert.Equal(t, first, s.OK("evidence", "drop", strings.ToUpper(hashOf(secret)), hashOf(secret), "--reason", "again"))
	assert.Equal(t, report, s.audit(), "a repeat writes nothing")

	require.Len(t, report.Drops.Latest, 1)
	drop := report.Drops.Latest[0]
	assert.Equal(t, []any{hashOf(secret), "it leaked", false}, []any{drop.SHA256.String(), drop.Reason, drop.Lost})
	receipt := s.OK("chain", "prove", id)
	assert.Equal(t, []verify.Drop{drop}, testkit.One[verify.Finding](t, s.pipe(receipt, "verify", "--json")).Dropped)
	assert.Equal(t, []client.Drop{drop}, testkit.One[client.Row](t, s.OK("outbox", "show", id, "--json")).Dropped)
	for _, printed := range []string{
		s.OK("chain", "verify"), s.OK("chain", "verify", "--quick"), s.pipe(receipt, "verify"), s.OK("runs", "show", id), s.OK("outbox", "show", id),
		s.OK("chain", "verify", s.Path("chain.jsonl"), "--key", s.Path("keys", "log.pub")),
	} {
		assert.Regexp(t, hashOf(secret)[:12]+` was dropped at \S+: it leaked`, printed)
	}
	assert.NotContains(t, s.OK("chain", "prove", other), "evidence.drop")
	s.fails(5, toldOfDrop, "runs", "artifact", id, "out")
	s.fails(5, toldOfDrop, "runs", "artifact", id, "out", "--chain", s.Path("chain.jsonl"), "--key", s.Path("keys", "log.pub"))
	assert.Len(t, testkit.Lines[client.Evidence](t, s.OK("evidence", "list", "--json")), 2)
	assert.Equal(t, &drop, testkit.One[client.Evidence](t, s.OK("evidence", "list", "--dropped", "--json")).Dropped)
	assert.Equal(t, hashOf("harmless"), testkit.One[client.Evidence](t, s.OK("evidence", "list", "--id", other, "--json")).SHA256.String())
}

func TestOnlyTheOperatorDropsAndOnlyWhatARecordNames(t *testing.T) {
	s := newSite(t)
	id := s.deliver(secret)
	s.write(s.evidence("stray"), "stray")
	hash, server := hashOf(secret), s.Serve()
	s.fails(5, "no record names", "evidence", "drop", hash, hashOf("stray"), "--reason", "x")
	s.fails(2, "8 to 64 hex digits", "evidence", "drop", hash[:7], "--reason", "x")
	s.fails(2, "8 to 64 hex digits", "evidence", "drop", "../keys/log.pem", "--reason", "x")
	s.fails(2, "--reason", "evidence", "drop", hash)
	s.fails(2, "--before", "evidence", "drop", "--reason", "x")
	s.fails(3, "another tenant", "evidence", "drop", hash, "--reason", "x", "--tenant", "globex")
	for _, role := range []string{"auditor", "worker", "producer"} {
		remote := site{server.Client(s.Token(role))}
		remote.fails(3, "forbidden", "evidence", "drop", hash, "--reason", "x")
		remote.fails(3, "forbidden", "evidence", "collect")
	}
	assert.FileExists(t, s.evidence(secret))

	// A file is given by its hash alone to no tenant, and no tenant learns of another's drop.
	stranger, err := client.New(server.URL, s.Token("producer", "--tenant", "globex"), "")
	require.NoError(t, err)
	file := testkit.One[client.Evidence](t, s.OK("evidence", "list", "--json")).File
	refused := func() {
		for _, target := range []client.Target{{}, {ID: id}} {
			_, err = client.GetEvidence.Do(t.Context(), stranger, client.Download{Target: target, File: file})
			assert.Contains(t, []client.Code{client.Usage, client.NotFound}, client.CodeOf(err))
		}
	}
	refused()
	site{server.Client(s.Token("operator"))}.drop(secret)
	refused()
	assert.Empty(t, holding(t, s.Dir, secret))
	site{server.Client(s.Token("auditor"))}.fails(5, toldOfDrop, "runs", "artifact", id, "out")
}

func TestALostFileIsAdmitted(t *testing.T) {
	s := newSite(t)
	s.deliver("gone")
	s.deliver("rotten")
	require.NoError(t, os.Remove(s.evidence("gone")))
	s.write(s.evidence("rotten"), "rot")
	s.fails(6, `(?s)is missing.*irin evidence drop`, "chain", "verify")
	assert.Contains(t, s.drop("gone"), "was declared lost")
	s.fails(6, hashOf("rotten")+" was changed", "chain", "verify")
	s.drop("rotten")
	assert.EqualValues(t, 2, s.audit().Drops.Lost)
	assert.NoFileExists(t, s.evidence("rotten"))
}

func TestTheSameBytesAreKeptIfHandedInAgain(t *testing.T) {
	s := newSite(t)
	first := s.deliver("ok")
	s.drop("ok")
	second := s.deliver("ok")
	require.NoError(t, os.Remove(s.Path("index.db")), "a replay of the drop must not take it")
	for _, id := range []string{first, second} {
		assert.Equal(t, "ok", s.OK("runs", "artifact", id, "out"))
		assert.Empty(t, testkit.One[verify.Finding](t, s.pipe(s.OK("chain", "prove", id), "verify", "--json")).Dropped)
	}
	assert.EqualValues(t, 1, s.audit().Drops.Restored)
	require.NoError(t, os.Remove(s.evidence("ok")))
	s.fails(6, "is missing", "chain", "verify")

	s.pipe("the plan", "doc", "put", "plan")
	s.drop("ok")
	s.drop("the plan")
	s.fails(5, toldOfDrop, "doc", "show", "plan")
	assert.Contains(t, s.OK("doc", "log", "plan"), "(dropped)")
	require.NoError(t, os.Remove(s.Path("index.db")))
	s.pipe("the plan", "doc", "put", "plan")
	assert.Equal(t, "the plan", s.OK("doc", "show", "plan"))
	s.audit()
}

func TestARepeatDeletesWhatARefusedWriteBroughtBack(t *testing.T) {
	s := newSite(t)
	s.deliver(secret)
	s.drop(secret)
	_, hand := s.open()
	file := s.write(s.newPath(), secret)
	hand.fails(2, "two artifacts", "outbox", "ack", "--report", "done", "--artifact", file, "--artifact", file)
	s.drop(secret)
	assert.Empty(t, holding(t, s.Dir, secret))
	assert.EqualValues(t, 1, s.audit().Drops.Count)
}

func TestAnOpenRunOutlivesTheDropOfItsArtifact(t *testing.T) {
	s := newSite(t)
	id, hand := s.open()
	hand.attach(secret)
	s.drop(secret)
	hand.OK("outbox", "ack", "--report", "done")
	s.fails(5, toldOfDrop, "runs", "artifact", id, "out")
	assert.Len(t, testkit.One[verify.Finding](t, s.pipe(s.OK("chain", "prove", id), "verify", "--json")).Dropped, 1)

	// No gate passes what it cannot see.
	s.OK("config", "set", "gate.command", "true")
	id, hand = s.open()
	hand.attach(secret)
	s.drop(secret)
	hand.fails(3, "gate_refused: .* was dropped", "outbox", "ack", "--report", "done")
	assert.Equal(t, client.Staged, testkit.One[client.Row](t, s.OK("outbox", "show", id, "--json")).Status)
	s.Nowhere("", secret)
	s.audit()
}

func TestRetentionSparesWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	old := site{testkit.NewShell(t)}.with("IRIN_NOW=2027-01-01T00:00:00Z")
	old.OK("init", "--tenant", "acme", "--test")
	for _, content := range []string{"old", "old, and named again"} {
		old.deliver(content)
	}
	_, hand := old.open()
	hand.attach("of unfinished work")
	hand.OK("outbox", "nack", "--reason", "later")
	_, hand = old.open()
	hand.pipe("a document", "hand", "doc", "put", "progress")
	hand.OK("outbox", "ack", "--report", "done")
	_, hand = old.with("IRIN_TENANT=globex").open()
	hand.attach("another tenant's")
	hand.OK("outbox", "ack", "--report", "done")
	s := old.with("IRIN_NOW=2027-06-01T00:00:00Z")
	s.deliver("new")
	s.deliver("old, and named again")

	assert.Contains(t, s.OK("evidence", "drop", "--before", "90d", "--dry-run"), "would drop 2 files")
	assert.Len(t, contents(t, s.Path("evidence")), 6)
	retain := []string{"evidence", "drop", "--before", "2027-03-01", "--reason", "kept for 90 days", "--json"}
	assert.Equal(t, hashOf("old"), testkit.One[client.Evidence](t, s.OK(append(retain, "--tenant", "acme")...)).Dropped.SHA256.String())
	assert.Equal(t, hashOf("another tenant's"), testkit.One[client.Evidence](t, s.OK(retain...)).Dropped.SHA256.String())
	assert.Empty(t, s.OK(retain...))
	assert.Len(t, contents(t, s.Path("evidence")), 4)
	assert.EqualValues(t, 2, s.audit().Drops.Count)
}

func TestRetentionGoesOnPastOnePage(t *testing.T) {
	s := newSite(t)
	for run := range 3 {
		args := []string{"outbox", "ack", "--report", "done"}
		for n := range 70 {
			name := strconv.Itoa(100*run + n)
			args = append(args, "--artifact", s.write(filepath.Join(s.Work, name), name))
		}
		_, hand := s.open()
		hand.OK(args...)
	}
	assert.Contains(t, s.OK("evidence", "drop", "--before", "2100-01-01", "--reason", "old"), "dropped 210 files")
	assert.Empty(t, contents(t, s.Path("evidence")))
	drops := s.audit().Drops
	assert.Equal(t, []int{210, verify.MaxDrops}, []int{int(drops.Count), len(drops.Latest)})
}

func TestADropSaysThatAClosedLogHasTheBytesToo(t *testing.T) {
	s := newSite(t)
	s.pipe(secret, "doc", "put", "plan")
	s.OK("chain", "succeed")
	s.fails(0, `archive/0001-\w+ has the same bytes`, "evidence", "drop", hashOf(secret), "--reason", "it leaked")
}

func TestARecoveryBringsNoDroppedFileBack(t *testing.T) {
	s := newSite(t)
	s.deliver(secret)
	before := s.copy()
	s.drop(secret)
	assert.Contains(t, s.OK("chain", "recover", "--from", before.Path("chain.jsonl")), "nothing to recover")
	assert.Empty(t, holding(t, s.Dir, secret))

	// Not even if damage costs the record of the drop.
	damaged := s.copy()
	lines := contents(t, s.Dir)["chain.jsonl"]
	damaged.write(damaged.Path("chain.jsonl"), strings.Replace(lines, "it leaked", "it leakeD", 1))
	assert.Contains(t, damaged.OK("chain", "recover", "--accept-loss", "--from", before.Path("chain.jsonl")), "missing")
	assert.Empty(t, holding(t, damaged.Dir, secret))

	// An older store that learns of the drop deletes its file.
	before.OK("chain", "recover", "--from", s.Path("chain.jsonl"))
	assert.Empty(t, holding(t, before.Dir, secret))
	before.audit()
}
