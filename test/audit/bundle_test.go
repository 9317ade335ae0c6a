package audit_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func init() {
	threats["change, swap or leave out a file of a bundle"] = func(s site, id string) result {
		first, second := s.deliver(id, "\xff one"), s.deliver(s.submit("other"), "\xff two")
		dir := s.bundle()
		s.passes(s.auditBundle(dir))
		for _, content := range []string{"\xff two", "\xff one and more", ""} {
			s.write(filepath.Join(dir, second), "\xff one")
			s.write(filepath.Join(dir, first), content)
			s.fails(s.auditBundle(dir), 6, filepath.Base(first))
		}
		s.fails(s.Run("report", "--chain", dir, "--key", "log.pub"), 6, "bad_evidence")
		s.write(filepath.Join(dir, second), "\xff two")
		require.NoError(s.T, os.Remove(filepath.Join(dir, first)))
		return s.auditBundle(dir)
	}
	threats["put a link or a FIFO in a bundle"] = func(s site, id string) (got result) {
		file, dir := s.deliver(id, "\xff one"), s.bundle()
		for _, name := range []string{chain.ChainFile, "next.checkpoint", "evidence", file} {
			path, aside := filepath.Join(dir, name), filepath.Join(dir, "aside")
			require.NoError(s.T, os.Rename(path, aside))
			inside, _ := filepath.Rel(filepath.Dir(path), aside)
			for _, plant := range []func() error{
				func() error { return os.Symlink(aside, path) },
				func() error { return os.Symlink(inside, path) },
				func() error { return syscall.Mkfifo(path, 0o600) },
			} {
				require.NoError(s.T, plant())
				got = s.auditBundle(dir)
				s.fails(got, 6, "is a link or a special file")
				require.NoError(s.T, os.Remove(path))
			}
			require.NoError(s.T, os.Rename(aside, path))
		}
		return got
	}
	threats["bundle a chain of their own with its key"] = func(s site, _ string) result {
		dir := impostor(s).bundle()
		s.fails(s.Run("chain", "verify", dir), 2, "needs one --key")
		s.fails(s.Run("chain", "verify", "--dir", dir), 2, "is a bundle")
		s.fails(s.Run("chain", "verify", dir, "--key", filepath.Join(dir, "keys", "log.pub")), 2, "proves nothing")
		s.fails(s.Run("outbox", "list", "--chain", dir, "--key", filepath.Join(dir, "keys", "log.pub")), 2, "proves nothing")
		chainFile, key := filepath.Join(dir, chain.ChainFile), filepath.Join(dir, "keys", "log.pub")
		s.fails(s.Run("chain", "verify", chainFile, "--key", key), 2, "proves nothing")
		s.fails(s.Run("chain", "verify", chainFile, "--key", key, "--state", "state"), 2, "proves nothing")
		return s.auditBundle(dir)
	}
	threats["bundle an old checkpoint, to rewrite later what was audited"] = func(s site, id string) result {
		old := s.checkpoint("old")
		s.OK("outbox", "cancel", id)
		dir := s.bundle()
		next := filepath.Join(dir, "next.checkpoint")
		require.NotContains(s.T, s.auditBundle(dir).Stdout, "no checkpoint of its last")
		require.NoError(s.T, os.Remove(next))
		report := testkit.One[verify.Report](s.T, s.auditBundle(dir, "--json").Stdout)
		require.Equal(s.T, report.Records, report.Unpinned)
		s.write(next, s.read(old))
		got := s.auditBundle(dir)
		require.Contains(s.T, got.Stdout, "no checkpoint of its last 1 record,")
		return got
	}
	threats["bundle a rewritten chain with a checkpoint of it"] = func(s site, id string) result {
		fork := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		fork.claim(id).OK("outbox", "ack")
		dir := fork.bundle()
		said := s.auditBundle(dir).Stdout
		require.Regexp(s.T, `(?s)not checked.*takes a checkpoint kept elsewhere.*prove nothing`, said)
		require.NotContains(s.T, said, "as a checkpoint signed them")
		s.fails(s.auditBundle(dir, "--checkpoint", filepath.Join(dir, "next.checkpoint")), 2, "proves nothing")
		return s.auditBundle(dir, "--checkpoint", s.checkpoint("kept"))
	}
}

// deliver acks a directive with an artifact, and returns that file's path in a store.
func (s site) deliver(id, content string) string {
	s.claim(id).OK("outbox", "ack", "--artifact", s.save("out.bin", content))
	return filepath.Join("evidence", chain.Sum([]byte(content)).String())
}

func (s site) bundle() string {
	dir := filepath.Join(s.T.TempDir(), "bundle")
	s.OK("chain", "bundle", dir)
	return dir
}

func (s site) auditBundle(dir string, flags ...string) result {
	return s.Run(append([]string{"chain", "verify", dir, "--key", "log.pub"}, flags...)...)
}

// contents returns the regular files under dir by their names, and "" for all else.
func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if all[name] = ""; err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		all[name] = string(data)
		return err
	}))
	return all
}

func TestABundleHasAllThatAnAuditorNeedsAndNoMore(t *testing.T) {
	t.Parallel()
	s := site{testkit.NewStore(t)}
	s.save("log.pub", s.read(s.Path("keys", "log.pub")))
	s.deliver(s.submit("old"), "from the closed log")
	kept := s.checkpoint("kept")
	s.OK("inbox", "done", "--all")
	s.OK("chain", "succeed")
	s.OK("key", "rotate")
	s.OK("key", "generate", s.Path("keys", "unenrolled"))
	id := s.submit("disk")
	hand := s.claim(id)
	hand.OK("hand", "remember", "recall", "for the Librarian alone")
	hand.OK("outbox", "ack", "--artifact", s.save("out.bin", "the artifact"))
	s.OK("evidence", "drop", filepath.Base(s.deliver(s.submit("leak"), "a leaked password")), "--reason", "leak")
	s.write(s.Path("evidence", chain.Sum([]byte("never named")).String()), "never named")
	w := newCosigner("w1")
	s.OK("chain", "checkpoint", "--keep", s.save("cosigned", w.cosign(s.OK("chain", "checkpoint"), 1)))
	policy, token, operator, tenant := s.policy(w), s.Token("auditor"), s.Token("operator"), s.Token("producer", "--tenant", "acme")
	server := s.Serve()
	assert.Contains(t, server.Client(tenant).Run("chain", "bundle", filepath.Join(t.TempDir(), "b")).Stderr, "forbidden")

	secrets := []string{"PRIVATE", token, operator, "for the Librarian alone", "a leaked password", "never named", s.read(s.Path("keys", "unenrolled.pub"))}
	local := contents(t, s.bundle())
	for name, content := range local {
		assert.Regexp(t, `^(archive(/0001-\w+)?/?)?(\.|\.git\w+|chain\.\w+|head|irin-backup\.json|\w+\.checkpoints?|keys(/log\.pub)?|evidence(/\w+)?|lock)?$`, name)
		for _, secret := range secrets {
			assert.NotContains(t, content, secret, name)
		}
	}
	assert.Equal(t, local, contents(t, site{server.Client(operator)}.bundle()))
	dir := site{server.Client(token)}.bundle()
	assert.Equal(t, local, contents(t, dir))
	archived, _ := filepath.Glob(filepath.Join(dir, "archive", "0001-*"))
	s.fails(s.Run("chain", "verify", archived[0], "--key", filepath.Join(dir, "keys", "log.pub")), 2, "proves nothing")
	s.fails(s.Run("chain", "verify", "--dir", archived[0]), 2, "is a bundle")

	// What a store would read is not looked at.
	for _, name := range []string{"index.db", "head", chain.LockFile, "irin-backup.json", "keys/log.pub", "archive/0000-stray"} {
		_ = os.Remove(filepath.Join(dir, name))
		require.NoError(t, syscall.Mkfifo(filepath.Join(dir, name), 0o600))
	}
	before := contents(t, dir)
	auditor := site{s.With("IRIN_DIR=" + filepath.Join(t.TempDir(), "none"))}
	got := auditor.auditBundle(dir, "--checkpoint", kept, "--policy", policy, "--json")
	s.passes(got)
	report := testkit.One[verify.Report](t, got.Stdout)
	assert.Subset(t, report.Checked, []string{"the evidence files", "the evidence files of predecessors"})
	assert.Regexp(t, "the first 7 records of .* are as a checkpoint signed them", strings.Join(report.Checked, "\n"))
	assert.Positive(t, report.Witnessed.Records)
	s.fails(auditor.auditBundle(dir, "--policy", s.policy(newCosigner("w2"))), 6, "no_quorum")

	read := func(args ...string) result { return auditor.Run(append(args, "--chain", dir, "--key", "log.pub")...) }
	assert.Contains(t, read("outbox", "show", id).Stdout, "acked")
	assert.Equal(t, "the artifact", read("runs", "artifact", id, "out.bin").Stdout)
	assert.Contains(t, read("report").Stdout, "Check disk")
	s.fails(read("report", "-o", filepath.Join(dir, "evidence", "page.html")), 2, "inside the bundle")
	s.fails(read("outbox", "cancel", id), 2, "--chain")
	assert.Equal(t, before, contents(t, dir))

	s.write(filepath.Join(dir, "evidence", chain.Sum([]byte("the artifact")).String()), "another thing")
	s.fails(read("runs", "artifact", id, "out.bin"), 6, "bad_evidence")
	closed, _ := filepath.Glob(filepath.Join(dir, "archive", "0001-*", "evidence", "*"))
	require.NoError(t, os.Remove(closed[0]))
	s.fails(auditor.auditBundle(dir), 6, "predecessor 1")
}

func TestEachBundleGivesTheCheckpointForTheNextWhileWritersGoOn(t *testing.T) {
	t.Parallel()
	s := site{testkit.NewStore(t)}
	s.save("log.pub", s.read(s.Path("keys", "log.pub")))
	kept, dir := s.checkpoint("kept"), filepath.Join(t.TempDir(), "bundle")
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if got := s.Pipe(fmt.Sprint("version ", i), "doc", "put", "progress", "-"); !assert.Zero(t, got.Status, got.Stderr) {
				return
			}
		}
	})
	for range 4 {
		s.OK("chain", "bundle", dir)
		s.passes(s.auditBundle(dir, "--checkpoint", kept))
		s.write(kept, s.read(kept)+s.read(filepath.Join(dir, "next.checkpoint")))
	}
	s.write(filepath.Join(dir, "next.checkpoint"), strings.TrimSpace(s.read(filepath.Join(dir, "next.checkpoint"))))
	s.fails(s.auditBundle(dir), 6, "not as irin wrote it")
	private := filepath.Join(t.TempDir(), "backup")
	s.OK("backup", private)
	s.fails(s.Run("chain", "bundle", private), 5, "is private")
}
