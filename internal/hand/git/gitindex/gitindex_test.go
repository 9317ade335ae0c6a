package gitindex_test

import (
	"crypto"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/hand/git/gitindex"
	"github.com/irin/irin/internal/testkit"
)

func TestEachFormOfIndexIsReadAndSurvivesDamage(t *testing.T) {
	testkit.Need(t, "git")
	for _, form := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
		dir := t.TempDir()
		sh := func(script string) string {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			return string(out)
		}
		want := sh(`git init -q; git config splitIndex.maxPercentChange 100; mkdir d; seq 1000 1200 | sed s,^,d/, | xargs touch d.x "$(printf %0200d 0)"
			git add .; git update-index ` + form + `; rm d/10*; echo x | tee d/1150 >new; git add -A; touch z; git add -N z; git ls-files --stage`)
		original, err := os.ReadFile(filepath.Join(dir, ".git/index"))
		require.NoError(t, err)
		read := func(main []byte) (*gitindex.Index, error) {
			return gitindex.Read(crypto.SHA1, func(name string) ([]byte, error) {
				if name == "index" {
					return main, nil
				}
				return os.ReadFile(filepath.Join(dir, ".git", name))
			})
		}
		index, err := read(original)
		require.NoError(t, err)
		assert.True(t, index.Tracks("d", true) && index.Tracks("d/1150", false) && index.Tracks("new", false), form)
		assert.False(t, index.Tracks("d", false) || index.Tracks("d/1050", false) || index.Tracks("d/11", true), form)
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".git/index"), index.Encode(func(string) bool { return false }), 0o644))
		assert.Equal(t, want, sh(`git fsck --no-dangling 2>/dev/null; git ls-files --stage`), form)

		for i := range original {
			if i < 500 || i > len(original)-200 {
				original[i] ^= 0xff
				assert.NotPanics(t, func() { _, _ = read(original); _, _ = read(original[:i]) })
				original[i] ^= 0xff
			}
		}
	}
}
