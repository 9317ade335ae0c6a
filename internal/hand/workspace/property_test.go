package workspace_test

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/testkit"
)

var (
	names = rapid.SampledFrom([]string{
		"a", "a", "b", "b", "c.txt", "with space", " edge ", "tab\t", "new\nline", `quo"te`, `back\slash`, "é", "\xff\xfe", "-rf",
		"a b", "b b", "dev", "null", "cr\r", ".gitx", "*", "#",
	})
	paths = rapid.Custom(func(t *rapid.T) string { return filepath.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "names")...) })
	lines = rapid.OneOf(rapid.StringMatching(`[a-z]{1,2}\n`), rapid.SampledFrom([]string{
		"\n", "}\n", "}\n", "crlf\r\n", "\r", "no newline", "space \n", "\xe9\n", "--- a/a\n", "-- a\n", "++ b/a\n", "@@ -1 +1 @@\n",
		"diff --git a/a b/a\n", "\\ No newline at end of file\n", "GIT binary patch\n", "\ufeff",
	}))
	contents = rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 0, 300), rapid.Custom(func(t *rapid.T) []byte {
		return []byte(strings.Join(rapid.SliceOfN(lines, rapid.IntRange(0, 30).Draw(t, "length"), 60).Draw(t, "lines"), ""))
	}), rapid.Just([]byte{}))
)

// mutate makes one random change to a folder. It leaves no empty folder, which no patch could remove.
func mutate(t *rapid.T, dir string) {
	path := paths.Draw(t, "path")
	existing := slices.Sorted(maps.Keys(tree(t, dir)))
	if len(existing) > 0 && rapid.Bool().Draw(t, "existing") {
		path = rapid.SampledFrom(existing).Draw(t, "path")
	}
	path = filepath.Join(dir, path)
	action := rapid.SampledFrom([]string{"write", "write", "edit", "edit", "edit", "link", "chmod", "remove"}).Draw(t, "action")
	for above := filepath.Dir(path); above != dir; above = filepath.Dir(above) {
		if slices.Contains(existing, above[len(dir)+1:]) {
			require.NoError(t, os.Remove(above))
		}
	}
	info, err := os.Lstat(path)
	if isFile := err == nil && info.Mode().IsRegular(); isFile && action == "chmod" {
		require.NoError(t, os.Chmod(path, info.Mode()^0o111))
		return
	} else if isFile && action == "edit" {
		edit(t, path, info.ModTime())
		return
	}
	require.NoError(t, os.RemoveAll(path))
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	switch action {
	case "remove":
		for path = filepath.Dir(path); path != dir && os.Remove(path) == nil; {
			path = filepath.Dir(path)
		}
	case "link":
		// No link leads back to itself: git apply cannot put a folder in the place of one, even with git's own patch.
		target := rapid.SampledFrom([]string{"/usr", "/nonexistent", "../to/" + paths.Draw(t, "target")}).Draw(t, "kind")
		require.NoError(t, os.Symlink(target, path))
	default:
		require.NoError(t, os.WriteFile(path, contents.Draw(t, "content"), rapid.SampledFrom([]os.FileMode{0o644, 0o755}).Draw(t, "mode")))
	}
}

// edit changes some lines, and forges the file's time.
func edit(t *rapid.T, path string, modified time.Time) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	text := strings.SplitAfter(string(content), "\n")
	for range rapid.IntRange(1, 4).Draw(t, "edits") {
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := min(len(text), from+rapid.IntRange(0, 2).Draw(t, "removed"))
		text = slices.Replace(text, from, to, rapid.SliceOfN(lines, 0, 2).Draw(t, "added")...)
	}
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(text, "")), 0))
	require.NoError(t, os.Chtimes(path, modified, modified))
}

func TestThePatchGivesTheHandsTree(t *testing.T) {
	testkit.Slow(t)
	testkit.Need(t, "git")
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		top := tempDir(t)
		dir := filepath.Join(top, rapid.SampledFrom([]string{"", "sub folder/deep"}).Draw(t, "folder"))
		require.NoError(t, os.MkdirAll(dir, 0o755))
		for range rapid.IntRange(0, 12).Draw(t, "files") {
			mutate(t, dir)
		}
		if format := rapid.SampledFrom([]string{"", "sha1", "sha256"}).Draw(t, "repository"); format != "" {
			sh(t, top, `git init -q --template= --object-format=$1; git add -A`, format)
		}
		original := tree(t, dir)
		snapshot := take(t, dir, workspace.Options{Alone: rapid.Bool().Draw(t, "alone")})

		// Each step starts from the changes of the one before, as in a queue.
		patch, want := new(workspace.Patch), original
		for range rapid.IntRange(1, 2).Draw(t, "steps") {
			w := fresh(t, snapshot)
			require.NoError(t, w.Apply(t.Context(), bytes.NewReader(patch.Data)), "%s", patch.Data)
			require.Equal(t, want, tree(t, w.Dir))
			for range rapid.IntRange(0, 10).Draw(t, "changes") {
				mutate(t, w.Dir)
			}
			patch, want = patchOf(t, w), tree(t, w.Dir)
			require.Empty(t, patch.Note())
		}
		require.Equal(t, original, tree(t, dir), "the original was written")

		gitApply(t, dir, patch)
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.Equal(t, want, tree(t, dir), "by git apply")
		for name, w := range map[string]*workspace.Workspace{"by Apply": fresh(t, snapshot), "applied twice": copyOf(t, dir)} {
			require.NoError(t, w.Apply(t.Context(), bytes.NewReader(patch.Data)), "%s: %s", name, patch.Data)
			require.Equal(t, want, tree(t, w.Dir), name)
		}
	})
}
