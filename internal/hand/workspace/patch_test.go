package workspace_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/testkit"
)

func TestThePatchReadsAsGitsOwn(t *testing.T) {
	w := copyOf(t, project(t, `seq 20 >f; touch run; commit`))
	want := sh(t, w.Dir, `sed -i s/^10$/ten/ f; chmod +x run; git diff --full-index`)
	assert.Equal(t, want, string(patchOf(t, w).Data))
}

func TestIgnoredFilesAreLeftOutAndTrackedOnesAreNot(t *testing.T) {
	dir := project(t, `mkdir out cache; touch kept.log moved.log out/kept plain; commit
		printf '*.log\nout/\ncache\nlocal\n' >.gitignore; touch old.log out/old cache/old local`)
	snapshot := take(t, dir, workspace.Options{})
	w := fresh(t, snapshot)
	sh(t, w.Dir, `echo x | tee kept.log out/kept old.log out/old cache/old new.log out/new cache/new plain local >forced.log
		git add -f forced.log cache/new; git mv moved.log there.log
		mkdir .venv; echo '*' >.venv/.gitignore; sed -i 's/local/plain/' .gitignore`)
	want := []string{".gitignore", "kept.log", "moved.log", "out/kept", "plain", "forced.log", "there.log"}
	patch := patchOf(t, w)
	assert.Equal(t, want, changed(patch))
	assert.Equal(t, "changes.patch leaves out cache (it was already there, and ignored)", patch.Note())

	next := fresh(t, snapshot)
	require.NoError(t, next.Apply(t.Context(), bytes.NewReader(patch.Data)))
	assert.Equal(t, want, changed(patchOf(t, next)), "the next step keeps what was added by force")
	gitApply(t, dir, patch)
}

func TestTheUserMayEditDuringTheRun(t *testing.T) {
	dir := project(t, `seq 40 >both; echo 1 | tee users >gone`)
	snapshot := take(t, dir, workspace.Options{})
	w := fresh(t, snapshot)
	sh(t, dir, `sed -i '1i user' both; echo 2 >users; rm gone; touch added`)
	sh(t, w.Dir, `touch -r both ../$$; sed -i s/^30$/99/ both; touch -r ../$$ both; rm ../$$`)
	patch := patchOf(t, w)
	assert.Equal(t, []string{"both"}, changed(patch))

	check := fresh(t, snapshot)
	require.NoError(t, check.Apply(t.Context(), bytes.NewReader(patch.Data)))
	assert.Equal(t, tree(t, w.Dir), tree(t, check.Dir), "the check sees the hand's work alone")
	next := copyOf(t, dir)
	require.NoError(t, next.Apply(t.Context(), bytes.NewReader(patch.Data)))
	gitApply(t, dir, patch)
	assert.Equal(t, "user\n99\n", sh(t, dir, `grep -e user -e 99 both`))
	assert.Equal(t, tree(t, dir), tree(t, next.Dir), "the next step gets both")
}

func TestAHostileHandGetsNothingRunReadOrWaitedOn(t *testing.T) {
	outside := project(t, `echo 'the private key' >key; echo '*' >rules`)
	dir := project(t, `mkdir d e; echo old | tee d/key e/f pipe >plain; commit`)
	w := copyOf(t, dir)
	sh(t, w.Dir, `git config core.fsmonitor "touch $1/ran"; git config diff.external "touch $1/ran"
		printf '#!/bin/sh\ntouch %s/ran\n' "$1" >.git/hooks/post-index-change; chmod +x .git/hooks/*
		rm -r d pipe .git/index; ln -s "$1" d; ln -s "$1/key" link; ln -s "$1/rules" .gitignore; mkfifo pipe e/.gitignore .git/index
		truncate -s 1T sparse; truncate -s 1T plain
		mkdir -p "$(yes deep | head -200 | tr '\n' /)"
		mkdir locked; echo a >locked/f; ln locked/f hard; chmod 0 locked/f locked e .`, outside)
	patch := patchOf(t, w)
	assert.NotContains(t, string(patch.Data), "private key")
	assert.NoFileExists(t, outside+"/ran")
	assert.Equal(t, []string{"d/key", "d", "pipe", ".gitignore", "hard", "link", "locked/f"}, changed(patch))
	assert.Equal(t, map[string]string{
		"e/.gitignore": "it is not a file, a link or a folder", "pipe": "it is not a file, a link or a folder",
		"plain": "it does not fit in the patch", "sparse": "it does not fit in the patch",
		strings.Repeat("deep/", 129) + "deep": "its path is too long",
	}, leftOut(patch))
	gitApply(t, dir, patch)
}

func TestAHandMayReplaceItsWholeFolder(t *testing.T) {
	top := project(t, `mkdir -p a/b; touch a/b/f; commit`)
	w := copyOf(t, top+"/a/b")
	sh(t, w.Dir, `cd ../..; mv a elsewhere; ln -s elsewhere a`)
	patch := patchOf(t, w)
	assert.Equal(t, []string{"a/b/f"}, changed(patch))
	assert.Equal(t, map[string]string{"../../elsewhere": "it is outside the working folder"}, leftOut(patch))
}

func TestNamesThatGitRefusesAreLeftOut(t *testing.T) {
	dir := project(t, `commit; git config core.protectHFS true`)
	w := copyOf(t, dir)
	refused := []string{".GIT", ".git.", ".git ", "GIT~1", ".git::$INDEX_ALLOCATION", `a\.git`, `.git\a`, ".g\u200cit"}
	for _, name := range refused {
		sh(t, w.Dir, `mkdir -p "in/$1"; touch "in/$1/config" "$1"`, name)
	}
	links := []string{".gitmodules", ".GitModules .", "gitmod~1", "gi7eba~9", "~1234567"}
	for _, name := range links {
		require.NoError(t, os.Symlink("x", filepath.Join(w.Dir, name)))
	}
	sh(t, w.Dir, `touch .github git~2 in/.gitmodules; git init -q clone; touch clone/f`)
	patch := patchOf(t, w)
	assert.Equal(t, 2*len(refused)+len(links), patch.Omitted)
	assert.Equal(t, []string{".github", "clone/f", "git~2", "in/.gitmodules"}, changed(patch))
	gitApply(t, dir, patch)
}

func TestWhatFitsIsKept(t *testing.T) {
	dir := project(t, `seq 100 >z; touch replaced`)
	w := copyOf(t, dir)
	sh(t, w.Dir, `echo edit >>z; for i in 1 2 3; do head -c $((30000 + i)) /dev/urandom >blob$i; done; yes | head -c 100000 >compressible`)
	patch, err := w.Patch(t.Context(), workspace.PatchOptions{Limit: 80_000})
	require.NoError(t, err)
	assert.LessOrEqual(t, len(patch.Data), 80_000)
	assert.Equal(t, []string{"z", "blob1", "blob2", "compressible"}, changed(patch))
	assert.Equal(t, "changes.patch leaves out blob3 (it does not fit in the patch)", patch.Note())
	gitApply(t, dir, patch)
}

func TestALargeTextIsChangedWhole(t *testing.T) {
	testkit.Slow(t)
	dir := project(t, `yes 0123456789 | head -c 5000000 | tee gone >large`)
	snapshot := take(t, dir, workspace.Options{})
	w, check := fresh(t, snapshot), fresh(t, snapshot)
	sh(t, w.Dir, `sed -i '$s/0/x/' large; rm gone`)
	patch := patchOf(t, w)
	gitApply(t, dir, patch)
	require.NoError(t, check.Apply(t.Context(), bytes.NewReader(patch.Data)))
	assert.Empty(t, sh(t, w.Dir, `diff -rq . "$1"; diff -rq . "$2"`, dir, check.Dir))
}

func TestSecretsStayOutOfThePatch(t *testing.T) {
	const key = "made-up-key-0123456789"
	var secrets secret.Set
	secrets.AddValue("API_KEY", key)
	dir := project(t, `echo `+key+` | tee cleaned >deleted; touch `+key)
	w := copyOf(t, dir)
	sh(t, w.Dir, `echo $1 >text; printf '\0%s' $1 >binary; echo $1 | base64 >encoded; ln -s $1 link; touch name-$1
		echo gone >cleaned; rm deleted $1; mkdir $1; touch $1/f; echo fine >fine`, key)
	patch, err := w.Patch(t.Context(), workspace.PatchOptions{Secrets: secrets})
	require.NoError(t, err)
	assert.Empty(t, secrets.Find(string(patch.Data)+patch.Note()))
	assert.Equal(t, []string{"cleaned", "deleted", "fine"}, changed(patch))
	for _, path := range []string{"text", "binary", "encoded", "link", "name-***", "***", "***/f"} {
		assert.Equal(t, "it holds the secret API_KEY", leftOut(patch)[path], path)
	}
	gitApply(t, dir, patch)
}

func TestAPatchThatRanOutOfTimeSaysSo(t *testing.T) {
	w := copyOf(t, project(t, `touch f`))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	patch, err := w.Patch(ctx, workspace.PatchOptions{})
	require.NoError(t, err)
	assert.Empty(t, patch.Data, "what was not looked at is not deleted")
	assert.Equal(t, "changes.patch leaves out ... (time ran out)", patch.Note())
}
