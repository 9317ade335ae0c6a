package keeping_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/testkit"
)

// backUp makes or refreshes a backup, and audits it.
func (s site) backUp(dir string, flags ...string) backup.Result {
	s.T.Helper()
	result := testkit.One[backup.Result](s.T, s.OK(append([]string{"backup", dir, "--json"}, flags...)...))
	s.OK("chain", "verify", "--dir", dir)
	return result
}

// remember asks that a text be remembered, and returns the request's number.
func (s site) remember(text string) string {
	s.T.Helper()
	_, hand := s.open()
	hand.OK("hand", "remember", "recall", text)
	hand.OK("outbox", "ack", "--report", "done")
	pending := testkit.Lines[client.Memory](s.T, s.OK("librarian", "list", "--json"))
	return strconv.FormatInt(pending[len(pending)-1].Request, 10)
}

// restored returns the site of a store that is restored from a backup, and audited.
func (s site) restored(from string) site {
	s.T.Helper()
	r := s.at(s.newPath())
	r.OK("restore", from)
	require.NotEmpty(s.T, r.audit().Losses)
	return r
}

func TestABackupUnderLoadRestores(t *testing.T) {
	s := newSite(t)
	dir := s.newPath()
	s.pipe("the plan", "doc", "put", "plan")
	s.OK("librarian", "approve", s.remember("host-3 is old"))
	token := s.Token("operator")
	var stop atomic.Bool
	var delivered atomic.Int64
	var writers sync.WaitGroup
	defer func() { stop.Store(true); writers.Wait() }()
	for w := range 3 {
		writers.Go(func() {
			for n := 0; !stop.Load(); n++ {
				const job = `set -e; irin submit --job look --subject disk --topic "$1"; eval "$(irin claim --export --topic "$1")"
					echo "$1 $2" | irin hand attach --name out -; echo "gone $1 $2" | irin hand attach --name gone -
					irin outbox ack --report done; irin evidence drop "$3" --reason churn`
				result := s.Finish(s.Program("sh", "-c", job, "sh", fmt.Sprint("w", w), strconv.Itoa(n), hashOf(fmt.Sprintf("gone w%d %d\n", w, n))))
				assert.Zero(t, result.Status, result.Stderr)
				delivered.Add(1)
			}
		})
	}
	var checkpoint string
	for round := 0; round < 6 || delivered.Load() < 9; round++ {
		if round == 2 {
			s.OK("key", "rotate")
		}
		checkpoint = s.OK("chain", "checkpoint")
		s.backUp(dir)
	}
	stop.Store(true)
	writers.Wait()
	s.deliver("too late")
	later := s.write(s.Work+"/later.txt", s.OK("chain", "checkpoint"))
	require.NoError(t, os.RemoveAll(s.Dir))

	assert.Contains(t, s.OK("restore", dir), "loss recorded")
	s.OK("chain", "verify", "--checkpoint", s.write(s.Work+"/checkpoint.txt", checkpoint))
	s.fails(6, "A loss may account for it", "chain", "verify", "--checkpoint", later)
	rows := testkit.Lines[client.Row](t, s.OK("outbox", "list", "--status", "acked", "--topic", "w0", "--json"))
	for _, row := range rows {
		assert.Regexp(t, `^w0 \d+\n$`, s.OK("runs", "artifact", row.ID.String(), "out"))
	}
	assert.Equal(t, "the plan", s.OK("doc", "show", "plan"))
	assert.Equal(t, "host-3 is old\n", s.OK("doc", "show", "recall"))
	site{s.Serve().Client(token)}.fails(3, "unauthorized", "status")
	s.deliver("work goes on")
	assert.EqualValues(t, 1, s.backUp(dir).NewFiles, "and so do its backups")
}

func TestARefreshCopiesWhatIsNewAndDeletesWhatWasGivenUp(t *testing.T) {
	s := newSite(t)
	dir := s.newPath()
	s.deliver("file " + secret)
	s.remember("stays")
	request := s.remember("text " + secret)
	_, hand := s.open()
	hand.attach("of an open run " + secret)
	first := s.backUp(dir)
	assert.Equal(t, []any{int64(4), true, false}, []any{first.NewFiles, first.PrivateKeys, first.Public})
	before := contents(t, dir)
	assert.Zero(t, s.backUp(dir).NewBytes)
	assert.Equal(t, before, contents(t, dir))

	s.drop("file " + secret)
	s.drop("of an open run " + secret)
	s.OK("librarian", "reject", request)
	assert.EqualValues(t, 3, s.backUp(dir).Deleted)
	hand.OK("outbox", "ack", "--report", "it names a file that an earlier refresh deleted")
	s.deliver("new")
	s.deliver("come and gone " + secret)
	s.drop("come and gone " + secret)
	// A refresh reads nothing old but the last line, so it neither sees nor copies this damage.
	lines := contents(t, s.Dir)["chain.jsonl"]
	s.write(s.Path("chain.jsonl"), strings.Replace(lines, "look", "leak", 1))
	assert.EqualValues(t, 1, s.backUp(dir).NewFiles)
	assert.Equal(t, lines, contents(t, dir)["chain.jsonl"])
	assert.Empty(t, holding(t, dir, secret))
	assert.Len(t, holding(t, dir, "stays"), 1)
	assert.Contains(t, s.OK("chain", "recover", "--from", dir), "nothing was lost")

	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))
}

func TestABackupTakesNoDamageAndLosesNoRecord(t *testing.T) {
	s := newSite(t)
	dir, older := s.newPath(), s.copy()
	s.deliver("first")
	s.backUp(dir)
	want := contents(t, dir)
	s.deliver("second")
	refused := func(from site, status int, pattern string) {
		t.Helper()
		from.fails(status, pattern, "backup", dir)
		held := contents(t, dir)
		delete(held, "evidence/"+hashOf("second")) // A sound file may come early.
		assert.Equal(t, want, held)
	}
	damaged := func(path string, change func(string) string) site {
		c := s.copy()
		c.write(c.Path(path), change(contents(t, c.Dir)[path]))
		return c
	}
	other := site{testkit.NewStore(t)}
	refused(other, 5, "another log")
	refused(older, 5, "the store's chain is shorter")
	fork := older.copy()
	_, hand := fork.open()
	hand.attach("first")
	hand.OK("outbox", "ack", "--report", "ok") // as many records, in fewer bytes
	require.Less(t, len(contents(t, fork.Dir)["chain.jsonl"]), len(want["chain.jsonl"]))
	refused(fork, 5, "another history")
	older.deliver("another history")
	older.deliver("and a longer one")
	refused(older, 5, "another history")
	refused(damaged("evidence/"+hashOf("second"), strings.ToUpper), 6, "was changed")
	refused(damaged("chain.jsonl", func(c string) string { return c[:len(c)-900] + strings.Replace(c[len(c)-900:], "done", "dine", 1) }), 6, "damaged")
	refused(damaged("chain.jsonl", func(c string) string { return c[:strings.LastIndex(c[:len(c)-1], "\n")+1] }), 6, "before its head")
	refused(damaged("keys/signer.pem", func(string) string { return "rot" }), 2, "signer.pem")
	refused(damaged("keys/log.pem", func(string) string { return contents(t, other.Dir)["keys/log.pem"] }), 2, "lacks the log key")
	s.fails(5, "is private", "backup", dir, "--public")

	// What a crash left past the store's head was never acknowledged, and is not copied.
	damaged("chain.jsonl", func(c string) string { return c + `{"at":1` }).backUp(dir)
	require.NoError(t, os.Truncate(filepath.Join(dir, "chain.jsonl"), 2000))
	s.fails(6, "the backup .* is damaged", "backup", dir)
}

func TestABackupRefusesTheWrongFolder(t *testing.T) {
	s := newSite(t)
	link, home := s.newPath(), s.newPath()
	require.NoError(t, os.Symlink(s.Path("evidence"), link))
	s.write(home+"/notes.txt", "mine")
	other := s.copy()
	for _, inside := range []string{s.Dir, s.Path("new", "backup"), link + "/backup"} {
		s.fails(2, "is within", "backup", inside)
	}
	for _, taken := range []string{home, other.Dir, filepath.Dir(s.Dir)} {
		s.fails(5, "is not a backup", "backup", taken)
	}
	s.fails(5, "is not a folder", "backup", home+"/notes.txt")
	s.at(s.newPath()).fails(1, "no store", "backup", home+"/new")
	assert.Equal(t, map[string]string{"notes.txt": "mine"}, contents(t, home))
	other.OK("submit", "--job", "look", "--subject", "disk")
}

func TestABackupIsReadButNeverWritten(t *testing.T) {
	s := newSite(t)
	id, dir := s.deliver("kept"), s.newPath()
	s.Token("operator")
	s.backUp(dir)
	want, b := contents(t, dir), s.at(dir)
	assert.Equal(t, "kept", b.OK("runs", "artifact", id, "out"))
	b.OK("chain", "prove", id)
	for _, args := range [][]string{
		{"submit", "--job", "look", "--subject", "disk"}, {"claim"}, {"doc", "put", "plan", s.write(s.Work+"/plan", "x")}, {"key", "rotate"},
		{"chain", "recover", "--accept-loss"}, {"chain", "succeed"}, {"evidence", "collect"}, {"evidence", "drop", hashOf("kept"), "--reason", "x"},
	} {
		b.fails(5, `(?s)is a backup.*irin restore`, args...)
	}
	assert.Contains(t, b.Finish(b.Program(b.Bin+"/irind", "import", "--postgres", "postgres://127.0.0.1:1/none")).Stderr, "is a backup")
	assert.Equal(t, want, contents(t, dir))
	s.fails(5, "there is a store", "restore", dir)
	s.at(filepath.Dir(s.write(s.newPath()+"/notes.txt", "mine"))).fails(5, "not empty", "restore", dir)

	// A backup of the backup is as good, and a file that has rotted does not keep the rest from being restored.
	second := s.newPath()
	b.backUp(second)
	s.write(s.at(second).evidence("kept"), "rot")
	r := s.at(s.newPath())
	assert.Contains(t, r.OK("restore", second), "1 file lacking")
	r.drop("kept")
	r.audit()
}

func TestABackupWithoutSecretsIsRestoredWithTheKeys(t *testing.T) {
	s := newSite(t)
	s.deliver("kept")
	s.pipe("the plan", "doc", "put", "plan")
	s.OK("librarian", "approve", s.remember(secret))
	server := s.Serve()
	auditor, operator := site{server.Client(s.Token("auditor"))}, site{server.Client(s.Token("operator"))}
	site{server.Client(s.Token("worker"))}.fails(3, "forbidden", "backup", s.newPath())
	auditor.fails(6, "never sealed", "backup", s.newPath(), "--key", s.Path("keys", "signer.pub"))
	public, audited, operated := s.newPath(), s.newPath(), s.newPath()
	s.backUp(public, "--public")
	auditor.backUp(audited, "--key", s.Path("keys", "log.pub"))
	operator.backUp(operated)
	s.OK("key", "rotate")
	s.deliver("later")
	s.drop("kept")
	for dir, from := range map[string]site{public: s, audited: operator, operated: operator} {
		result := from.backUp(dir)
		assert.Equal(t, []any{dir != operated, false, int64(1)}, []any{result.Public, result.PrivateKeys, result.Deleted})
		assert.Empty(t, holding(t, dir, "PRIVATE KEY"))
		assert.Equal(t, dir == operated, len(holding(t, dir, secret)) > 0)
	}
	auditor.fails(5, "is private", "backup", operated)

	r := s.at(s.newPath())
	r.fails(2, "no private keys", "restore", operated)
	require.NoError(t, os.Mkdir(r.Dir, 0o700))
	require.NoError(t, os.Rename(s.copyOf(s.Path("keys")), r.Path("keys")))
	r.OK("restore", operated)
	assert.Equal(t, secret+"\n", r.OK("doc", "show", "recall"))
	r.deliver("work goes on")
	r.audit()
}

func TestABackupFollowsSuccessions(t *testing.T) {
	s := newSite(t)
	s.pipe("the plan", "doc", "put", "plan")
	request := s.remember("approved, and later rejected " + secret)
	s.OK("librarian", "approve", request)
	s.OK("librarian", "approve", s.remember("stays"))
	first := s.deliver("of the first log")
	remote := site{s.Serve().Client(s.Token("operator"))}
	local, served, stale := s.newPath(), s.newPath(), s.newPath()
	s.backUp(local)
	s.backUp(stale)
	remote.backUp(served)
	beforeIt := s.copy()
	s.deliver("after the backup")
	s.OK("key", "rotate")
	s.OK("chain", "succeed")
	s.deliver("of the second log")
	s.OK("chain", "succeed")
	s.deliver("of the third log")

	fresh := s.newPath()
	want := contents(t, s.Path("archive"))
	for dir, from := range map[string]site{local: s, served: remote, fresh: s} {
		assert.Equal(t, 2, from.backUp(dir).ClosedLogs)
		held := contents(t, filepath.Join(dir, "archive"))
		for path, content := range want {
			if !strings.Contains(path, "/keys/") && !strings.Contains(path, "/index.") {
				assert.Equal(t, content, held[path], path)
			}
		}
		closed, _ := filepath.Glob(dir + "/archive/*")
		for _, folder := range closed {
			s.OK("chain", "verify", "--dir", folder)
		}
		assert.Len(t, contents(t, dir+"/evidence"), 2, "the plan, and the third log's artifact")
		assert.Zero(t, from.backUp(dir).NewBytes)
	}
	beforeIt.fails(5, "another log", "backup", local)
	carried := testkit.Lines[client.Memory](t, s.OK("librarian", "list", "--status", "approved", "--json"))
	s.OK("librarian", "reject", strconv.FormatInt(carried[0].Request, 10))
	s.backUp(local)
	assert.Empty(t, holding(t, local, secret))

	r := s.restored(local)
	closed, _ := filepath.Glob(r.Path("archive", "*"))
	assert.Equal(t, "of the first log", r.at(closed[0]).OK("runs", "artifact", first, "out"))
	assert.Equal(t, "stays\n", r.OK("doc", "show", "recall"))
	r.deliver("work goes on")

	// If the closed log has left the store, the backup keeps what it has of it.
	require.NoError(t, os.RemoveAll(s.Path("archive", filepath.Base(closed[0]))))
	assert.Contains(t, s.backUp(stale).Warnings[0], "no longer has the log")
	assert.Equal(t, "of the first log", s.at(filepath.Join(stale, "archive", filepath.Base(closed[0]))).OK("runs", "artifact", first, "out"))
}
