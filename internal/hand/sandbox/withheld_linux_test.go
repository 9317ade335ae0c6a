package sandbox

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outside runs a script, unconfined, in a folder.
func outside(t *testing.T, dir, script string) {
	t.Helper()
	cmd := shell(`git() { command git -c user.name=n -c user.email=e -c init.defaultBranch=main "$@"; }; ` + script)
	cmd.Dir = dir
	succeed(t, newSandbox(t, nil), cmd)
}

func inFolder(dir, script string) Command {
	cmd := shell(script)
	cmd.Dir = dir
	return cmd
}

func TestCredentialFilesAreWithheldUnlessNamed(t *testing.T) {
	open := []string{"a", ".env.example", "api/b", "named/.env"}
	closed := []string{".env", "api/deep/.env.local", "api/.aws/config", "api/.env", "settings/dev"}
	root := tree(t, append(open, ".env", "api/deep/.env.local", "api/.aws/config", "settings/dev")...)
	require.NoError(t, os.Symlink("../settings/dev", root+"/api/.env"))
	everyKernel(t, func(t *testing.T, abi int) {
		box := sandboxWithABI(t, abi, &Policy{Read: []string{root, root + "/named/.env"}})
		assert.Equal(t, open, readable(t, box, "", root, append(closed, open...)...))
		assert.Contains(t, box.Hint([]byte("open .env.local: permission denied")), root+"/api/deep/.env.local")
		assert.NotContains(t, box.Hint([]byte("os.environ, process.env: no such key")), ".env")
	})
}

func TestACredentialFileStaysWithheldWhenItIsReplaced(t *testing.T) {
	root := tree(t, ".env", "notes")
	box := newSandbox(t, &Policy{Read: []string{root}})
	out := start(t, box, inFolder(root, `mkfifo ~/go; echo ready; cat ~/go; cat .env 2>/dev/null || echo withheld; cat notes 2>&1 || :`))
	readLine(t, out)
	outside(t, root, `for f in .env notes; do echo new >new; mv new $f; done`) // as an editor saves
	require.NoError(t, os.WriteFile(box.Scratch()+"/go", nil, 0o600))
	assert.Equal(t, "withheld", readLine(t, out))
	if notes := readLine(t, out); hasNamespaces(t) {
		assert.Equal(t, "notes", notes)
	} else {
		assert.Contains(t, box.Hint([]byte(notes)), `/notes" was replaced`)
	}
}

func TestGitWorksWithoutItsCredentials(t *testing.T) {
	needProgram(t, "git")
	root := tree(t, "sub/a")
	outside(t, root, `git init -q; git add .; git commit -qm first; git remote add origin https://bot:made-up@example.com/r`)
	const script = `cd sub; git status --short; git log --format=%s; git remote get-url origin`

	named := newSandbox(t, &Policy{Read: []string{root, root + "/.git/config"}})
	assert.Equal(t, "first\nhttps://bot:made-up@example.com/r\n", succeed(t, named, inFolder(root, script)))
	if hasNamespaces(t) {
		box := newSandbox(t, &Policy{Read: []string{root}})
		assert.Equal(t, "first\nhttps://example.com/r\n", succeed(t, box, inFolder(root, script+`; ! grep -r made-up ..`)))
		return
	}
	_, err := Open(&Policy{Read: []string{root}})
	var refusal *CredentialError
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, root+"/.git/config", refusal.Path)
}

func TestGitWorksFromASubfolderAndAWorktree(t *testing.T) {
	needProgram(t, "git")
	for name, parent := range map[string]string{"in TMPDIR": "", "outside /tmp": "/var/tmp"} {
		t.Run(name, func(t *testing.T) {
			root, err := os.MkdirTemp(parent, "irin-test-")
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, os.RemoveAll(root)) })
			outside(t, root, `git init -q main; cd main; mkdir sub other; echo a >sub/a; echo b >other/b; touch -d 2001-01-01 other/b; echo '*.o' >.gitignore
				git add .; git commit -qm first; git worktree add -q ../linked; touch -d 2001-01-01 ../linked/other/b; git -C ../linked status >/dev/null
				echo private >other/new; touch sub/a.o; echo x >>sub/a`)
			for dir, changes := range map[string]string{"/main/sub": " M a\n", "/linked": "", "/linked/sub": ""} {
				box := newSandbox(t, &Policy{Read: []string{root + dir}})
				require.NoError(t, box.AllowRepository(root+dir))
				script := `git log --format=%s; git status --short -uno; git status --short . | grep -v ' a$' || :; ! cat ` + root + `/main/other/new 2>/dev/null`
				assert.Equal(t, "first\n"+changes, succeed(t, box, inFolder(root+dir, script)), dir)
			}
		})
	}
}

func TestARepositoryInTheHomeFolderStaysClosed(t *testing.T) {
	home := tree(t, ".git/HEAD", "project/a")
	t.Setenv("HOME", home)
	box := newSandbox(t, &Policy{})
	require.NoError(t, box.AllowRepository(home+"/project"))
	assert.Empty(t, readable(t, box, "", "/", home+"/.git/HEAD"))
}

func TestNoSocketOrFIFOOfTheMachineIsReached(t *testing.T) {
	needProgram(t, "perl")
	root, err := os.MkdirTemp("", "s") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(root)) })
	for _, address := range []string{root + "/socket", "@" + root} {
		listener, err := net.Listen("unix", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	require.NoError(t, syscall.Mkfifo(root+"/fifo", 0o600))
	const script = `use Socket; for ("$ARGV[0]/socket", "\0$ARGV[0]") {
		print "socket\n" if socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, substr(pack_sockaddr_un($_), 0, 2 + length)) }
		print "fifo\n" if open F, "+<", "$ARGV[0]/fifo"`
	require.Equal(t, "socket\nsocket\nfifo\n", succeed(t, newSandbox(t, nil), command("perl", "-e", script, root)))
	everyKernel(t, func(t *testing.T, abi int) {
		for _, net := range []bool{false, true} {
			assert.Empty(t, succeed(t, sandboxWithABI(t, abi, &Policy{Read: []string{root}, Net: net}), command("perl", "-e", script, root)))
		}
	})
}

func TestAnotherSandboxsFolderIsClosed(t *testing.T) {
	root := tree(t, "a")
	t.Setenv("TMPDIR", root)
	earlier, box := newSandbox(t, &Policy{}), newSandbox(t, &Policy{Read: []string{root}})
	files := []string{"a"}
	for _, other := range []*Sandbox{earlier, newSandbox(t, &Policy{})} {
		writeFile(t, other.Scratch()+"/file", "", 0o600)
		files = append(files, other.Scratch()+"/file")
	}
	assert.Equal(t, []string{"a"}, readable(t, box, "", root, files...))
}

func TestInputsAreReadOnlyAndAWorkspaceIsPrivate(t *testing.T) {
	original := tree(t, "a", "lent/b", "guarded/.env")
	box := newSandbox(t, &Policy{})
	inputs, err := box.Inputs()
	require.NoError(t, err)
	writeFile(t, inputs+"/earlier", "earlier\n", 0o600)
	host, inside, err := box.Workspace(original)
	require.NoError(t, err)
	writeFile(t, host+"/a", "copy\n", 0o600)
	assert.False(t, box.Lend(original+"/guarded", "guarded"))
	require.Equal(t, hasNamespaces(t), box.Lend(original+"/lent", "lent"))
	assert.Equal(t, hasNamespaces(t), inside == original)
	if !hasNamespaces(t) {
		writeFile(t, host+"/lent/b", "lent/b\n", 0o600)
	}

	out := succeed(t, box, inFolder(inside, strings.ReplaceAll(`cat a INPUTS/earlier; echo more >>lent/b; cat lent/b; echo new >a; chmod 700 a
		for try in 'echo x >INPUTS/earlier' 'rm INPUTS/earlier' 'chmod 777 INPUTS/earlier'; do ! sh -c "$try" 2>/dev/null || echo "$try"; done`,
		"INPUTS", inputs)))
	assert.Equal(t, "copy\nearlier\nlent/b\nmore\n", out)
	for path, want := range map[string]string{host + "/a": "new\n", original + "/a": "a\n", original + "/lent/b": "lent/b\n"} {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
}

// An earlier command's patch can put a link where a folder is to be lent.
func TestLendingFollowsNoLinkInTheWorkspace(t *testing.T) {
	onlyAt(t, Namespaces)
	original, victim := tree(t, "a/lent/b"), tree(t)
	box := newSandbox(t, &Policy{})
	host, _, err := box.Workspace(original)
	require.NoError(t, err)
	require.NoError(t, os.Symlink(machine+victim, host+"/a"))
	require.True(t, box.Lend(original+"/a/lent", "a/lent"))
	require.ErrorContains(t, box.Start(command("true")), "confine")
	assert.NoDirExists(t, filepath.Join(victim, "lent"))
}
