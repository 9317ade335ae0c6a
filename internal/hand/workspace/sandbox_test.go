package workspace_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestInTheSandbox(t *testing.T) {
	testkit.Slow(t)
	testkit.NeedSandbox(t)
	top := project(t, `mkdir -p lib main/app/target main/other; (cd lib; touch f; commit lib); cd main; touch other/f
		seq 20 >app/f; echo target >.gitignore; commit; git submodule -q add ../lib app/lib; commit second; git gc -q
		git config remote.origin.url https://me:hunter2@example.com/r; echo private >other/f; cd app/target; seq 599 | xargs touch; truncate -s 300M large`)
	store := testkit.NewStore(t)
	store.Work = top + "/main/app"
	id := testkit.One[client.Row](t, store.OK("submit", "--json", "--job", "Work.", "--subject", ".")).ID.String()
	const state = `find . -printf '%p %s %T@\n' | sort`
	before := sh(t, top, state)

	run := store.Run("run", "--workspace", "--check", `[ -f g ] && [ -f target/1 ] && [ ! -e target/built ]`, "--", "sh", "-ec", `
		ls target | wc -l; rm target/1; touch target/built; git -C lib log --format=%s; git remote get-url origin
		cat ../other/f "$1/main/other/f" 2>/dev/null || echo unseen
		ln "$2" hard 2>/dev/null || echo "no hard link"; ln -s "$2" soft; git add soft; git commit -qm link
		`+useGit, "sh", top, store.Path("keys", "log.pem"))
	require.Zero(t, run.Status, run.Stderr)
	assert.Equal(t, "600\nlib\nhttps://example.com/r\nunseen\nno hard link\nlink\nsecond\nfirst\n 1 file changed, 1 insertion(+)\n5\n", store.OK("outbox", "result", id))
	assert.Equal(t, before, sh(t, top, state), "the original was written")

	patch := store.OK("runs", "artifact", id, "changes.patch")
	assert.NotContains(t, patch, "PRIVATE KEY")
	assert.Equal(t, " D f\n M ../other/f\n?? g\n?? n\n?? soft\n", sh(t, store.Work, `printf %s "$1" | git apply; git status --short`, patch))
}

func TestRootInTheSandboxWorksOnAnotherUsersPrivateProject(t *testing.T) {
	testkit.Slow(t)
	testkit.NeedSandbox(t)
	dir := project(t, `touch f; echo target >.gitignore; commit; mkdir target; truncate -s 300M target/large`)
	if os.Chown(dir, 12345, 12345) != nil {
		t.Skip("only root can give a folder away")
	}
	sh(t, dir, `chown -R 12345:12345 .; chmod -R o-rwx .`)
	store := testkit.NewStore(t)
	store.Work = dir
	id := testkit.One[client.Row](t, store.OK("submit", "--json", "--job", "Work.", "--subject", ".")).ID.String()
	store.OK("run", "--workspace", "--", "sh", "-ec", `git log --format=%s; touch target/new; ls target`)
	assert.Equal(t, "first\nlarge\nnew\n", store.OK("outbox", "result", id))
}
