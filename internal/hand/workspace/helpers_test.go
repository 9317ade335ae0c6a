package workspace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/hand/credential"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/testkit"
)

// TestMain keeps the user's own git settings out of the tests.
func TestMain(m *testing.M) {
	config, err := os.CreateTemp("", "irin-gitconfig-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.Remove(config.Name()) }()
	_, err = config.WriteString("[core]\nexcludesFile = /dev/null\n")
	if err := errors.Join(err, config.Close(), os.Setenv("GIT_CONFIG_GLOBAL", config.Name()),
		os.Setenv("GIT_CONFIG_NOSYSTEM", "1"), os.Setenv("LC_ALL", "C")); err != nil {
		panic(err)
	}
	m.Run()
}

// Root may read what a hand has made unreadable, and only one level lends folders.
func TestAgainEverywhere(t *testing.T) {
	testkit.Slow(t)
	testkit.AgainEverywhere(t, "-test.run=InTheSandbox|HostileHand|Withheld")
}

// A box is a plain folder that confines nothing. TestInTheSandbox has the real one.
type box struct {
	dir            string
	lends, inPlace bool
	lent, allowed  []string
}

func (*box) Withholds(path string, entry fs.DirEntry) bool { return credential.Is(path, entry) }

func (b *box) Workspace(original string) (host, inside string, err error) {
	if b.inPlace {
		return b.dir, original, nil
	}
	return b.dir, b.dir, nil
}

func (b *box) Lend(_, rel string) bool {
	if b.lends {
		b.lent = append(b.lent, rel)
	}
	return b.lends
}

func (b *box) Allow(paths ...string) error {
	b.allowed = append(b.allowed, paths...)
	return nil
}

// tester is what testing and rapid have in common.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Context() context.Context
}

func tempDir(t tester) string {
	dir, err := os.MkdirTemp("", "irin-workspace-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if os.RemoveAll(dir) != nil {
			sh(t, "/", `chmod -R u+rwx "$1" && rm -rf "$1"`, dir)
		}
	})
	dir, err = filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	return dir
}

func sh(t tester, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

// project returns a folder that a script has filled. The script may call `commit`.
func project(t *testing.T, script string) string {
	t.Helper()
	testkit.Need(t, "git")
	dir := tempDir(t)
	sh(t, dir, commitFunction+script)
	return dir
}

const commitFunction = `git() { command git -c user.name=a -c user.email=a@example.com -c protocol.file.allow=always -c init.defaultBranch=main "$@"; }
commit() { [ -e .git ] || git init -q; git add -A; git commit -q --allow-empty -m "${1:-first}"; }
`

func take(t tester, dir string, opt workspace.Options) *workspace.Snapshot {
	t.Helper()
	snapshot, err := workspace.Take(t.Context(), dir, new(box), opt)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, snapshot.Close()) })
	return snapshot
}

func fresh(t tester, snapshot *workspace.Snapshot) *workspace.Workspace {
	t.Helper()
	w, err := snapshot.Copy(t.Context(), &box{dir: tempDir(t)})
	require.NoError(t, err)
	return w
}

func copyOf(t tester, dir string) *workspace.Workspace {
	t.Helper()
	return fresh(t, take(t, dir, workspace.Options{}))
}

func patchOf(t tester, w *workspace.Workspace) *workspace.Patch {
	t.Helper()
	patch, err := w.Patch(t.Context(), workspace.PatchOptions{})
	require.NoError(t, err)
	return patch
}

func gitApply(t tester, dir string, patch *workspace.Patch) {
	t.Helper()
	cmd := exec.Command("git", "apply", "--allow-empty")
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(patch.Data)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%.4000s", out, patch.Data)
}

// changed returns the paths that a patch names.
func changed(patch *workspace.Patch) (paths []string) {
	for line := range strings.Lines(string(patch.Data)) {
		if names, ok := strings.CutPrefix(line, "diff --git a/"); ok {
			paths = append(paths, strings.Fields(names)[0])
		}
	}
	return paths
}

func leftOut(patch *workspace.Patch) map[string]string {
	why := map[string]string{}
	for _, o := range patch.LeftOut {
		why[o.Path] = o.Why
	}
	return why
}

// tree returns all that git would record of a folder's files.
func tree(t tester, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		var content []byte
		switch {
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			files[path[len(dir)+1:]], err = os.Readlink(path)
		case entry.Type().IsRegular() && entry.Name() != ".git":
			content, err = os.ReadFile(path) //nolint:gosec // The test made it.
			files[path[len(dir)+1:]] = fmt.Sprintf("%o:%s", info.Mode()&0o100, content)
		}
		return err
	}))
	return files
}
