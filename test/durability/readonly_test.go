package durability

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/testkit"
)

// readOnly takes away the right to write anywhere in the store, and returns a way to run irin that is bound by that.
func (s site) readOnly() (run func(args ...string) testkit.Result) {
	chmod := func(file, folder fs.FileMode) {
		require.NoError(s.T, fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				return os.Chmod(s.Path(name), folder)
			}
			return os.Chmod(s.Path(name), file)
		}))
	}
	chmod(0o400, 0o500)
	s.T.Cleanup(func() { chmod(0o600, 0o700) })
	if os.Geteuid() != 0 {
		return s.Run
	}
	return func(args ...string) testkit.Result {
		powerless := []string{"--bounding-set=-all", "--inh-caps=-all", filepath.Join(s.Bin, "irin")}
		return s.Finish(s.Program(testkit.Need(s.T, "setpriv"), append(powerless, args...)...))
	}
}

func TestAReadOnlyCopyCanBeRead(t *testing.T) {
	t.Parallel()
	older := indexedSite(t)
	base := older.clone(t)
	base.submit("fifth", 200)
	id := base.claim().ID.String()
	reads := [][]string{
		{"status", "--json"}, {"outbox", "list", "--json"}, {"outbox", "show", id, "--json"}, {"chain", "events", "--json"},
		{"key", "list", "--json"}, {"key", "show", "log", "--pem"}, {"token", "list", "--json"}, {"chain", "verify"},
	}
	without := func(names ...string) func(site) {
		return func(s site) {
			for _, name := range names {
				s.remove(name)
			}
		}
	}
	for name, prepare := range map[string]func(site){
		"whole":                without(),
		"without index":        without(index.File),
		"bare":                 without(index.File, index.StampFile, chain.LockFile, "keys/log.pem", "keys/signer.pem", "keys/worker.pem"),
		"with a stale index":   func(s site) { s.copyFrom(older, index.File, index.StampFile) },
		"with new times":       func(s site) { s.write(index.File, s.read(index.File)) },
		"with a damaged index": func(s site) { s.writeAsOf(base, index.File, edit(s.read(index.File), "acme")) },
		"with a lagging head":  func(s site) { s.copyFrom(older, chain.HeadFile, index.File, index.StampFile) },
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			prepare(s)
			run := s.readOnly()
			for _, args := range reads {
				require.Equal(t, testkit.Result{Stdout: base.OK(args...)}, run(args...), args)
			}
			refused := run("claim")
			require.Equal(t, 1, refused.Status)
			require.Regexp(t, "^irin: io_error: .*the store can only be read: .*permission denied", refused.Stderr)
		})
	}

	t.Run("with an edit", func(t *testing.T) {
		s := base.clone(t)
		s.write(chain.ChainFile, edit(s.chain(), "first-0"))
		require.Equal(t, exitBad, s.readOnly()("status").Status)
	})
}
