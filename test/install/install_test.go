// Package install_test installs the last commit as docs/install.md says. Work that is not committed
// is not seen, as it would not be by anyone else.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

// build runs shell code in a folder. Go gets the settings of `make build`, so that the build cache
// is shared with that, and does not depend on where a clone is.
func build(t *testing.T, dir, code string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", code, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -tags=urfave_cli_no_docs", "GOPROXY=off")
	return output(t, cmd)
}

func clone(t *testing.T) string {
	t.Helper()
	testkit.Need(t, "git")
	if _, err := os.Stat(filepath.Join(testkit.Root(), ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	dir := t.TempDir()
	build(t, dir, `git clone -q --depth 1 "file://$1" .`, testkit.Root())
	return dir
}

// A user is not root, and has an empty home and no Go settings.
type user struct {
	t    *testing.T
	home string
	as   *syscall.Credential
}

func newUser(t *testing.T) user {
	t.Helper()
	home, err := os.MkdirTemp("", "irin-home-") // another user could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(home)) })
	if os.Geteuid() != 0 {
		return user{t, home, nil}
	}
	const nobody = 65534
	if err := os.Chown(home, nobody, nobody); err != nil {
		testkit.Unavailable(t, "there is no other user to become: %v", err)
	}
	return user{t, home, &syscall.Credential{Uid: nobody, Gid: nobody}}
}

func (u user) run(code string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), "sh", "-ec", code)
	cmd.Dir, cmd.SysProcAttr = u.home, &syscall.SysProcAttr{Credential: u.as}
	cmd.Env = []string{"HOME=" + u.home, "PATH=" + u.home + "/go/bin:" + u.home + "/.local/bin:/usr/bin:/bin"}
	return output(u.t, cmd)
}

// block returns the first fenced block of a page that begins with the text.
func block(t *testing.T, page, language, begins string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(text), "```"+language+"\n"+begins)
	require.True(t, found, "%s has no such block", page)
	code, _, _ := strings.Cut(rest, "```")
	return begins + code
}

func (u user) runsTheFirstExample(readme string) {
	u.t.Helper()
	assert.Regexp(u.t, `(?s) is acked .*records, 1 directive\n`, u.run(block(u.t, readme, "sh", "")))
}

func TestFromSource(t *testing.T) {
	t.Parallel()
	source, u := clone(t), newUser(t)
	build(t, source, `umask 022; GOBIN=$1/go/bin go install ./cmd/...`, u.home)
	u.runsTheFirstExample(filepath.Join(source, "README.md"))
	assert.Contains(t, u.run("irind version"), "chain format 1")
}

func TestFromAnArchive(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "make")
	if runtime.GOOS != "linux" {
		t.Skip("the archives are built with GNU's tools")
	}
	source, u := clone(t), newUser(t)
	const dist = `make -s dist VERSION=v0.0.0-test TARGETS=linux/` + runtime.GOARCH
	sums := build(t, source, dist+`; install -m 644 dist/* "$1"`, u.home)

	u.run(strings.ReplaceAll(block(t, filepath.Join(source, "docs", "install.md"), "text", "sha256sum"), "amd64", runtime.GOARCH))
	share := filepath.Join(u.home, ".local", "share")
	u.runsTheFirstExample(filepath.Join(share, "doc", "irin", "README.md"))
	for _, program := range []string{"irin", "irind"} {
		assert.Equal(t, program+" v0.0.0-test, chain format 1\n", u.run(program+" version"))
		for _, path := range []string{"man/man1/%.1", "bash-completion/completions/%", "zsh/site-functions/_%", "fish/vendor_completions.d/%.fish"} {
			assert.FileExists(t, filepath.Join(share, strings.Replace(path, "%", program, 1)))
		}
	}
	u.run(`cd .local/share/doc/irin; test -x examples/drain.sh; test -s docs/proposal.schema.json; grep -q bbolt THIRD-PARTY-LICENSES`)

	assert.Equal(t, sums, build(t, clone(t), "umask 077; TZ=Asia/Tokyo "+dist), "another clone gives other bytes")
}

func TestAnotherModuleImportsThePackages(t *testing.T) {
	t.Parallel()
	// It starts from irin's own requirements, so that nothing needs fetching.
	said := build(t, t.TempDir(), `cp "$1/go.mod" "$1/go.sum" "$1/test/install/testdata/user.go" .
		go mod edit -module example.com/user -require "$2@v0.0.0" -replace "$2=$1"
		go run .`, testkit.Root(), "github.com/irin/irin")
	assert.Equal(t, "true ce676a70d234ab0f182f91213d876d28 1 unavailable\n", said)
}
