package toolchains

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

// useGoCaches gives a site the caches of whoever runs the tests.
func (s *site) useGoCaches() {
	s.t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		path, err := exec.Command("go", "env", name).Output()
		require.NoError(s.t, err)
		s.Env = append(s.Env, name+"="+strings.TrimSpace(string(path)))
	}
	s.Env = append(s.Env, "XDG_CONFIG_HOME=/nonexistent") // or go's telemetry writes there after the test
}

func TestGoTestsThisRepositoryFromAWarmCache(t *testing.T) {
	bothLevels(t, "go", func(s *site) {
		s.useGoCaches()
		s.Work = testkit.Root()
		const test = "go test -short -count=1 ./chain ./directive ./fence ./guard"
		s.outside(test + " -run=nothing")

		compiled := s.works(test + ` -x 2>"$TMPDIR/steps"; sed -n 's|.*/compile .* -p \([^ ]*\) .*|compiled \1|p' "$TMPDIR/steps"`)
		assert.Equal(s.t, 4, strings.Count(compiled, "ok  "), compiled)
		for line := range strings.Lines(compiled) {
			// At the landlock level the copy has another path, so its own packages are built anew.
			if strings.HasPrefix(line, "compiled") && (!s.landlock || !strings.Contains(line, "/irin") && line != "compiled main\n") {
				s.t.Error(line)
			}
		}
	})
}

func TestNoHandPoisonsGosCaches(t *testing.T) {
	bothLevels(t, "go", func(s *site) {
		s.Env = append(s.Env, "XDG_CONFIG_HOME=/nonexistent", "GOFLAGS=-modcacherw")
		module := s.home + "/go/pkg/mod/example.com/dep@v1.0.0/dep.go"
		s.write("go.mod", "module x\ngo 1.24\n", "x.go", "package x\n", module, "package dep\n", s.home+"/.netrc", "password made-up")
		s.outside("go build .")
		before := contents(s.t, s.home)

		const poison = `echo 'func F() {}' >>x.go; go build .; eval "set -- $GOCACHEPROG"; test -d "$3"
			for file in "$3/README" "$3/00/new" "$GOMODCACHE/new" "$GOMODCACHE"/*/*/dep.go; do (echo poison >"$file") 2>/dev/null || :; done`
		s.works(poison + `; ! cat "$GOMODCACHE/../../../.netrc" 2>/dev/null`)
		// With the network a hand must be able to download, and still changes nothing of the user's.
		s.works(`export GOMODCACHE="$(go env GOMODCACHE)"; mkdir -p "$GOMODCACHE/downloaded"; `+poison, "--net")
		assert.Equal(s.t, before, contents(s.t, s.home))
	})
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) //nolint:gosec // nothing is changing it, and a folder has none
		files[path] = string(content)
		return err
	}))
	return files
}
