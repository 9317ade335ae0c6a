package credential

import (
	"crypto/ed25519"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/testkit"
)

// create makes a file, or a folder if the name ends in a slash.
func create(t *testing.T, name, content string) (string, fs.DirEntry) {
	t.Helper()
	path := t.TempDir() + "/" + name
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	if !strings.HasSuffix(name, "/") {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return filepath.Clean(path), fs.FileInfoToDirEntry(info)
}

func TestWhatIsACredential(t *testing.T) {
	keyPath := filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, keyfile.WriteSigner(keyPath, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	private, err := os.ReadFile(keyPath)
	require.NoError(t, err)
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{".env", "", true},
		{"api/.env.production", "", true},
		{".env.example", "TOKEN=x", false},
		{".env/", "", false}, // a Python environment
		{".ssh/", "", true},
		{".config/gcloud/", "", true},
		{"gcloud/", "", false},
		{"id_ed25519", "", true},
		{"id_ed25519.pub", "", false},
		{".docker/config.json", "", true},
		{"config.json", `{"token": "x"}`, false},
		{".npmrc", "save-exact=true\r\n", false},
		{".npmrc", "//example.com/:_authToken=${NPM_TOKEN}\n", false},
		{".npmrc", "\ufeff//example.com/:_authToken = made-up\r\n", true},
		{".npmrc", "\xff\xfe_\x00a\x00u\x00t\x00h\x00=\x00x\x00", true},
		{".npmrc", strings.Repeat("\n", maxSettings+1), true},
		{".yarnrc.yml", "nodeLinker: node-modules\n", false},
		{".yarnrc.yml", "    npmAuthToken: made-up\n", true},
		{"pip.conf", "index-url = https://me:made-up@example.com/simple", true},
		{".envrc", "use flake\n", false},
		{".envrc", "export API_KEY=made-up\n", true},
		{".git/logs/HEAD", "0 1 n <e> 1 +0000\tpull https://u:made-up@example.com/r: Fast-forward\n", true},
		{".git/logs/HEAD", "0 1 n <e@example.com> 1 +0000\tclone: from https://example.com/r\n", false},
		{".git/logs/HEAD", "0 1 n <e> 1 +0000\tcommit: Parse postgres://user:pass@host\n", false},
		{".git/logs/refs/stash", "0 1 n <e> 1 +0000\tWIP on main: 1 Parse postgres://user:pass@host\n", false},
		{"worker.pem", string(private), true},
		{"testdata/worker.pem", "-----BEGIN CERTIFICATE-----\n", false},
		{"keys/server.pem", "", false},
		{"maven/settings.xml", "<!-- such as\n<password>example</password> -->", false},
		{".m2/settings.xml", "<password>made-up</password>", true},
		{".m2/settings.xml", "<!-- a --><password>made-up</password><!-- b -->", true},
		{".m2/settings.xml", "<!-- a --><!-- never closed\n<password>made-up</password>", true},
		{".m2/settings.xml", "<!-- a -->\n<!--><password>example</password>-->", false},
		{".m2/settings.xml", "<server><id>a</id><password>made-up</password></server>", true},
	} {
		assert.Equal(t, c.want, Is(create(t, c.name, c.content)), "%s with %.40q", c.name, c.content)
	}
}

func TestAFIFOIsNotWaitedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".npmrc")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.False(t, Is(path, entries[0]))
}

func TestGitReadsACleanedConfiguration(t *testing.T) {
	git := testkit.Need(t, "git")
	for config, want := range map[string]string{ //nolint:gosec // made up
		"[remote \"o\"]\n\turl = https://bot:SECRET@example.com/r.git\n":               "remote.o.url=https://example.com/r.git\n",
		"[remote \"o\"]\r\n\turl = HTTPS://SECRET0123456789abcdef@example.com/a@b\r\n": "remote.o.url=HTTPS://example.com/a@b\n",
		"[remote \"o\"]\n\turl = https://bot:SEC\\\nRET@example.com/\n":                "remote.o.url=https://example.com/\n",
		"[url \"https://x:SECRET@example.com/\"]\n\tinsteadOf = git@example.com:\n":    "url.https://example.com/.insteadof=git@example.com:\n",
		"[http \"https://example.com/\"]\n\textraHeader = AUTHORIZATION: SECRET\n":     "",
		"\ufeff[http] extraheader = a: \\\n SECRET\n[core]\nbare = false\n":            "core.bare=false\n",
		"[credential]\n\thelper = \"!f() { echo password=SECRET; }; f\"\n":             "",
		"[sendemail]\n\tsmtpPass = SECRET\n[github]\n\ttoken = SECRET\n\tuser = u\n":   "github.user=u\n",
	} {
		clean, changed := CleanGitConfig([]byte(config))
		assert.True(t, changed, config)
		path, _ := create(t, "clean", string(clean))
		listed, err := exec.Command(git, "config", "--file", path, "--list").CombinedOutput()
		require.NoError(t, err, "%s", listed)
		assert.Equal(t, want, string(listed))
	}
}

func TestAnOrdinaryGitConfigurationIsLeftAlone(t *testing.T) {
	const config = "[remote \"o\"]\n\turl = ssh://git@example.com/r\n[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n" +
		"[remote \"b\"]\n\turl = https://someone@example.com/r\n[credential]\n\thelper = store\n[alias]\n\tpassing = status\n\tl = log \\\n --oneline\n"
	clean, changed := CleanGitConfig([]byte(config))
	assert.False(t, changed)
	assert.Equal(t, config, string(clean))
}
