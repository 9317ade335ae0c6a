package workspace_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/testkit"
)

func TestACopyKeepsModesTimesAndHoles(t *testing.T) {
	dir := project(t, `mkdir -p d/empty out; echo out >.gitignore; echo x >d/f; echo y >out/o; ln -s f d/l; chmod 751 d/f; chmod 444 out/o
		echo start >sparse; truncate -s 10M sparse; echo middle >>sparse; truncate -s 20M sparse; seq 100000 >large
		touch -h -d '2001-02-03 04:05:06.789' d/f d/l d out/o out`)
	w := copyOf(t, dir)
	const list = `find . -printf '%p %M %T@ %l\n' | sort; cksum sparse large`
	assert.Equal(t, sh(t, dir, list), sh(t, w.Dir, list))
	var stat syscall.Stat_t
	require.NoError(t, syscall.Stat(filepath.Join(w.Dir, "sparse"), &stat))
	assert.Less(t, stat.Blocks*512, int64(5<<20))
	assert.Empty(t, patchOf(t, w).Data)
}

func TestWhatIsWithheldIsNeitherCopiedNorChanged(t *testing.T) {
	dir := project(t, `mkdir app out; echo out >.gitignore; echo KEY=1 | tee .env app/.env out/.env >app/main; commit; mkfifo fifo`)
	w := copyOf(t, dir)
	assert.Empty(t, sh(t, w.Dir, `find . -name .env -o -name fifo; git status --short`))
	assert.Empty(t, patchOf(t, w).Data)

	sh(t, w.Dir, `echo KEY=2 >.env; rm -r app; echo file >app`)
	patch := patchOf(t, w)
	assert.Equal(t, []string{"app/main"}, changed(patch))
	assert.Len(t, patch.LeftOut, 2)
	gitApply(t, dir, patch)
	assert.Equal(t, "KEY=1\nKEY=1\n", sh(t, dir, `cat .env app/.env`))
}

func TestOnlyLargeIgnoredFoldersAreLent(t *testing.T) {
	testkit.Slow(t)
	dir := project(t, `mkdir small large; printf 'small\nlarge\n' >.gitignore; commit; truncate -s 300M large/f; cd small; seq 600 | xargs touch`)
	snapshot := take(t, dir, workspace.Options{})
	lender := &box{dir: tempDir(t), lends: true, inPlace: true}
	w, err := snapshot.Copy(t.Context(), lender)
	require.NoError(t, err)
	assert.Equal(t, []string{".git/objects/lent-0", "large"}, lender.lent)
	assert.Equal(t, "600\n", sh(t, lender.dir, `find small large -type f | wc -l`))
	assert.Empty(t, patchOf(t, w).Data)

	other := &box{dir: tempDir(t), inPlace: true}
	_, err = snapshot.Copy(t.Context(), other)
	require.NoError(t, err)
	assert.Empty(t, sh(t, dir, `diff -rq -x .git . "$1"`, other.dir), "a box that cannot lend gets a copy")
	assert.Equal(t, "first\n", sh(t, other.dir, `rm -rf "$1/.git"; git log --format=%s`, dir))
}

func TestManyIgnoredFoldersAreNotAllCopied(t *testing.T) {
	dir := project(t, `echo '?' >.gitignore; for d in a b c d e f; do mkdir $d; truncate -s 200M $d/file; done; mkdir g; touch g/file`)
	lender := &box{dir: tempDir(t), lends: true, inPlace: true}
	_, err := take(t, dir, workspace.Options{}).Copy(t.Context(), lender)
	require.NoError(t, err)
	assert.Equal(t, []string{"e", "f"}, lender.lent)
}

const useGit = `git log --format=%s; git status --short
	echo more >>f; git diff --stat | tail -1; git stash -q; git status --short; git stash pop -q
	git mv f g; echo new >n; git add -A; git commit -qm mine; git status --short; git show --stat --format=%s | wc -l; git fsck --no-dangling`

func TestGitWorksInside(t *testing.T) {
	const fill = `mkdir -p main/app/src main/other; cd main; seq 20 | tee f app/src/f >other/f; echo '*.log' >.gitignore; touch app/src/x.log; `
	const siblings = `echo stashed >other/f; git stash -q; git pack-refs --all; echo edited >other/f; echo private | tee other/new >other/intended; git add -N other/intended`
	for name, c := range map[string]struct{ script, folder, prefix string }{
		"top":                   {`commit`, "main", ""},
		"subfolder":             {`commit;` + siblings, "main/app/src", "app/src/"},
		"linked work tree":      {`commit; git worktree add -q ../linked; commit later`, "linked", ""},
		"subfolder of a linked": {`commit; git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked`, "linked/app/src", "app/src/"},
		"shared clone":          {`commit; git clone -q --shared . ../clone`, "clone", ""},
		"shallow clone":         {`commit zeroth; commit; git clone -q --depth 1 "file://$PWD" ../clone`, "clone", ""},
		"sha256":                {`git init -q --object-format=sha256; commit`, "main/app/src", "app/src/"},
		"index version 4":       {`commit; git update-index --index-version 4`, "main/app/src", "app/src/"},
		"split index": {`touch gone; git init -q; git add -A; git config splitIndex.maxPercentChange 100; git update-index --split-index
			rm gone; echo 21 >>other/f; touch added; commit`, "main/app/src", "app/src/"},
		"sparse index": {`commit; git sparse-checkout set --cone --sparse-index app`, "main/app/src", "app/src/"},
		"submodule":    {`commit; mkdir ../outer; cd ../outer; commit outer; git submodule -q add ../main sub`, "outer/sub", ""},
	} {
		t.Run(name, func(t *testing.T) {
			top := project(t, fill+c.script)
			dir := filepath.Join(top, c.folder)
			const state = `find . -type f ! -path '*/objects/*' -printf '%p %s %C@\n' -o -type f -print | sort` // Unconfined, git touches the objects that it borrows.
			before := sh(t, top, state)
			w := copyOf(t, dir)
			assert.Empty(t, sh(t, w.Dir, `git stash list; find "$(git rev-parse --git-dir)/objects" -type f ! -name alternates`))
			if c.prefix != "" {
				assert.Equal(t, ".git\napp\n", sh(t, w.Dir, `git rev-parse -q --verify refs/stash || ls -A ../..`))
			}
			assert.Equal(t, "first\n 1 file changed, 1 insertion(+)\n5\n", sh(t, w.Dir, useGit))
			assert.Equal(t, before, sh(t, top, state), "the original was written")

			patch := patchOf(t, w)
			assert.Equal(t, []string{c.prefix + "f", c.prefix + "g", c.prefix + "n"}, changed(patch))
			assert.Empty(t, patch.Note())
			gitApply(t, dir, patch)
			assert.Equal(t, tree(t, w.Dir), tree(t, dir))
		})
	}
}

func TestUncommittedWorkIsAsItWas(t *testing.T) {
	dir := project(t, `touch a b c; commit; echo 0 >a; git stash -q; echo 1 >a; git add a; echo 2 >b; rm c; touch d e; echo e >>.git/info/exclude`)
	const state = `git status --short; git diff HEAD; git stash list`
	assert.Equal(t, sh(t, dir, state), sh(t, copyOf(t, dir).Dir, state))
}

func TestNoRepositoryBringsCredentialsOrHooks(t *testing.T) {
	top := project(t, `mkdir lib private main; (cd lib; echo '*.o' >.gitignore; touch f; commit); (cd private; commit private)
		cd main; printf 'out\n*.c\n' >.gitignore; commit; git submodule -q add ../lib sub; commit
		git clone -q ../lib nested; git clone -q ../lib out/clone
		mkdir trap; echo 'gitdir: ../../private/.git' >trap/.git; echo "$PWD/.." >.git/objects/info/alternates
		for repo in . sub nested out/clone; do
			git -C $repo config remote.origin.url https://me:hunter2@example.com/r
			git -C $repo config http.extraHeader 'Authorization: hunter2'
			echo hunter2 | tee "$(git -C $repo rev-parse --absolute-git-dir)/FETCH_HEAD" >"$(git -C $repo rev-parse --absolute-git-dir)/hooks/pre-commit"
		done`)
	dir := filepath.Join(top, "main")
	b := &box{dir: tempDir(t)}
	w, err := take(t, dir, workspace.Options{}).Copy(t.Context(), b)
	require.NoError(t, err)
	assert.Empty(t, sh(t, w.Dir, `! grep -r hunter2 . && ls -A trap`))
	for _, repo := range []string{".", "sub", "nested", "out/clone"} {
		assert.Equal(t, "https://example.com/r\nfirst\n", sh(t, filepath.Join(w.Dir, repo), `git remote get-url origin; git log -1 --format=%s`))
	}
	assert.Equal(t, "?? nested/\n", sh(t, w.Dir, `git status --short`))
	assert.ElementsMatch(t, []string{
		dir + "/.git/objects", dir + "/.git/modules/sub/objects", dir + "/nested/.git/objects", dir + "/out/clone/.git/objects",
	}, b.allowed)

	sh(t, w.Dir, `echo x | tee sub/f sub/new.c sub/new.o >top.c`)
	patch := patchOf(t, w)
	assert.Equal(t, []string{"sub/f", "sub/new.c"}, changed(patch), "a submodule has its own ignore rules")
	gitApply(t, dir, patch)
}

func TestHistoryFromAboveIsNotAlwaysUsed(t *testing.T) {
	for name, c := range map[string]struct {
		script      string
		home, alone bool
	}{
		"dotfiles":       {script: `echo '*' >.gitignore; git init -q; git add -f .`, home: true},
		"ignored folder": {script: `echo sub >.gitignore; commit`},
		"asked for":      {script: `commit`, alone: true},
	} {
		t.Run(name, func(t *testing.T) {
			top := project(t, `mkdir sub; echo old >sub/f;`+c.script)
			if c.home {
				t.Setenv("HOME", top)
			}
			b := &box{dir: tempDir(t)}
			w, err := take(t, top+"/sub", workspace.Options{Alone: c.alone}).Copy(t.Context(), b)
			require.NoError(t, err)
			assert.Equal(t, "f\n", sh(t, b.dir, `ls -A`))
			assert.Empty(t, b.allowed)
			sh(t, w.Dir, `echo new | tee f >g`)
			gitApply(t, top+"/sub", patchOf(t, w)) // which does find that repository
			assert.Equal(t, "new\nnew\n", sh(t, top, `cat sub/f sub/g`))
		})
	}
}

func TestTheUsersOwnIgnoreRulesHold(t *testing.T) {
	t.Setenv("HOME", project(t, `printf '[core]\n\texcludesFile = "~/my rules" # mine\n' >.gitconfig; echo '*.swp' >'my rules'`))
	dir := project(t, `commit; touch a.swp`)
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	w := copyOf(t, dir)
	assert.Empty(t, sh(t, w.Dir, `touch b.swp; HOME=/nonexistent git status --short`))
	assert.Empty(t, patchOf(t, w).Data)
}

// Small files are gathered before they are archived, and are copied by several writers at once.
func TestFilesOfEverySizeKeepTheirContent(t *testing.T) {
	const large = 128 << 10
	dir := project(t, `echo ignored >.gitignore`)
	sizes := []int{0, 1, 3000, large / 2, large / 2, large - 1, large, 0, 7, large + 1, 3 * large, 5}
	for folder := range 8 {
		for i := range sizes {
			path := fmt.Sprintf("%s/%s/%d/%02d", dir, []string{"watched", "ignored"}[folder%2], folder, i)
			size := sizes[(i+folder)%len(sizes)]
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
			require.NoError(t, os.WriteFile(path, bytes.Repeat(fmt.Appendf(nil, "%d/%02d", folder, i), size)[:size], 0o644))
		}
	}
	w := copyOf(t, dir)
	require.Equal(t, tree(t, dir), tree(t, w.Dir))
	assert.Empty(t, patchOf(t, w).Data)

	sh(t, w.Dir, `find watched -type f -exec truncate -s +1 {} +`)
	gitApply(t, dir, patchOf(t, w))
	assert.Equal(t, tree(t, w.Dir), tree(t, dir))
}
