package sandbox

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readable returns those of the files, named from root, that a command with this PATH can read.
func readable(t *testing.T, box *Sandbox, path, root string, files ...string) []string {
	t.Helper()
	cmd := shell(`for f; do if cat "$f" >/dev/null 2>&1; then echo "$f"; fi; done`, files...)
	cmd.Dir, cmd.Env = root, []string{"PATH=" + path + ":" + os.Getenv("PATH")}
	return strings.Fields(succeed(t, box, cmd))
}

func TestWritesOnlyScratch(t *testing.T) {
	root := tree(t, "file", "folder/inner")
	out := succeed(t, newSandbox(t, &Policy{Read: []string{root}}), shell(`
		for try in 'echo x >>$0/file' 'echo x >$0/new' 'truncate -s0 $0/file' 'rm $0/file' 'mkdir $0/new' \
			'mv $0/file $0/moved' 'ln -s x $0/new' 'mkfifo $0/new' 'ln $0/file here' 'ln -s $0/file l; echo x >l'
		do if sh -c "$try" "$1" 2>/dev/null; then echo "$try"; fi; done`, root))
	assert.Empty(t, out)
}

func TestReadsOnlyWhatThePolicyNames(t *testing.T) {
	root := tree(t, "open/a", "open/deep/b", "single", "closed")
	require.NoError(t, os.Symlink("../closed", root+"/open/link"))
	box := newSandbox(t, &Policy{Read: []string{root + "/open", root + "/single"}})
	assert.Equal(t, []string{"open/a", "open/deep/b", "single", self(t)},
		readable(t, box, "", root, "open/a", "open/deep/b", "single", "closed", "open/link", self(t)))
}

func TestHideWinsOverAll(t *testing.T) {
	root := tree(t, "work/a", "work/sub/b", "work/sub/store/key", "work/sub/store/bin/key", "work/key.pem", "tool/bin/key", "tool/bin/c")
	for link, target := range map[string]string{
		"work/link": "sub/store", "work/keylink": "sub/store/key", "alias": "work", "dangling": "work/future",
	} {
		require.NoError(t, os.Symlink(target, root+"/"+link))
	}
	t.Chdir(root)
	box := newSandbox(t, &Policy{
		Read: []string{"alias", "work/link", "work/keylink", "work/sub/store/key"},
		Hide: []string{"alias/link/../store", "work/key.pem", "tool/bin/key", "work/later/store", "dangling"},
	})
	writeFile(t, "work/later/store/key", "", 0o600)
	writeFile(t, "work/future/key", "", 0o600)
	assert.Equal(t, []string{"work/a", "alias/sub/b", "tool/bin/c"},
		readable(t, box, root+"/tool/bin:"+root+"/work/link/bin", root,
			"work/a", "alias/sub/b", "tool/bin/c", "tool/bin/key", "work/sub/store/key", "work/sub/store/bin/key",
			"work/link/key", "work/keylink", "work/key.pem", "work/later/store/key", "work/future/key", "/proc/self/cwd/work/key.pem"))
}

func TestHideHoldsUnderTheRootFolder(t *testing.T) {
	root := tree(t, "open", "store/key")
	box := newSandbox(t, &Policy{Hide: []string{root + "/store"}})
	box.view.grant("/", mayRead) // Allow would search the whole machine, and object to other tests' credentials.
	assert.Equal(t, []string{"open"}, readable(t, box, "", root, "open", "store/key"))
}

func TestHiddenProgramDoesNotRun(t *testing.T) {
	root := tree(t)
	writeFile(t, root+"/program", "#!/bin/sh\n", 0o700)
	err := newSandbox(t, &Policy{Hide: []string{root}}).Start(command(root + "/program"))
	require.ErrorIs(t, err, fs.ErrPermission)
	require.ErrorContains(t, err, "hidden")
}

func TestFolderAroundAHiddenOneStaysUsable(t *testing.T) {
	needProgram(t, "git")
	root := tree(t, "a", "src/b", "store/key")
	succeed(t, newSandbox(t, nil), shell(`cd "$1"; git init -q; git add a src`, root))
	cmd := shell(`ls -I store; git status --short -uno 2>/dev/null; grep -rhs --exclude-dir=.git . | sort`)
	cmd.Dir = root
	out := succeed(t, newSandbox(t, &Policy{Read: []string{root}, Hide: []string{root + "/store"}}), cmd)
	assert.Equal(t, "a\nsrc\n"+"A  a\nA  src/b\n"+"a\nsrc/b\n", out)
}

func TestPathOpensInstallsButNoHome(t *testing.T) {
	open := []string{
		"bin/tool", ".local/bin/tool", ".local/lib/python/x.py", ".cargo/bin/cargo", "go/bin/tool",
		".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/node_modules/x.js",
		".pyenv/shims/python", ".pyenv/libexec/pyenv", ".pyenv/versions/3/lib/os.py", "scripts/run",
	}
	closed := []string{
		"notes", "run", "lib/notes", ".ssh/id", ".local/state/irin/key", ".local/share/keyring",
		".cargo/credentials.toml", ".cargo/lib/id", "go/src/private.go", "scripts/.env",
	}
	home := tree(t, ".ssh/id")
	require.NoError(t, os.Mkdir(home+"/.cargo", 0o700))
	require.NoError(t, os.Symlink("../.ssh", home+"/.cargo/lib"))
	all := slices.Concat(closed, open)
	for _, name := range all {
		mode := os.FileMode(0o600)
		if strings.HasSuffix(name, "run") {
			mode = 0o700
		}
		writeFile(t, home+"/"+name, "", mode)
	}
	t.Setenv("HOME", home)
	path := strings.ReplaceAll(
		".::~:~/..:~/bin:~/.local:~/.local/bin:~/.local/share:~/.cargo/bin:~/go/bin:~/.nvm/versions/node/v22/bin:~/.pyenv/shims:~/scripts", "~", home)
	assert.Equal(t, open, readable(t, newSandbox(t, &Policy{}), path, home, all...))
}

func TestNoSystemPathCoversASecret(t *testing.T) {
	for _, secret := range append(systemSecrets(), "/etc/environment", "/etc/crontab", "/root", "/home", "/var", "/run", "/tmp") {
		for _, path := range systemPaths() {
			assert.False(t, within(secret, path) || within(path, secret), "%s opens %s", path, secret)
		}
	}
}

func TestOpenRefusesAPolicyThatCannotHold(t *testing.T) {
	needConfinement(t)
	root := tree(t)
	require.NoError(t, os.Symlink("absent/../loop", root+"/loop"))
	t.Setenv("TMPDIR", root)
	for text, policy := range map[string]*Policy{
		"path to read": {Read: []string{root + "/absent"}},
		"is empty":     {Hide: []string{""}},
		"path to hide": {Hide: []string{root + "/loop"}},
		"set TMPDIR":   {Hide: []string{root}},
	} {
		_, err := Open(policy)
		require.ErrorContains(t, err, text)
	}
}

func TestHiddenPathsAreFollowedThroughBindMounts(t *testing.T) {
	mounts := parseMounts(`1 0 0:9 / / rw - overlay overlay rw
2 1 8:1 /home/ann/project /my\040work rw - ext4 /dev/sda1 rw
3 1 8:1 /home/ann/project/.irin /store rw - ext4 /dev/sda1 rw
4 1 8:1 /home/ann/project/.irin/keys /keys rw - ext4 /dev/sda1 rw
5 1 8:1 /home/ann/other /other rw - ext4 /dev/sda1 rw
6 1 8:2 / /disk rw - ext4 /dev/sda2 rw
`)
	assert.Equal(t, []string{"/store", "/my work/.irin", "/keys"}, withAliases([]string{"/store"}, mounts))
	assert.Equal(t, []string{"/disk/x"}, withAliases([]string{"/disk/x"}, mounts))
}
