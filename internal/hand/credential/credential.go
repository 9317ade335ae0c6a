// Package credential recognises the files in which well-known programs keep keys, tokens and
// passwords, so that a sandbox can withhold them from a folder that it otherwise shows.
package credential

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/plainfile"
)

// Is reports whether the file or folder at path is a well-known place for credentials. A settings
// file that only sometimes has them, such as .npmrc, is read to find out. See also [GitConfig].
func Is(path string, entry fs.DirEntry) bool {
	name, parent := entry.Name(), filepath.Base(filepath.Dir(path))
	if entry.IsDir() {
		return isSecretFolder(parent, name)
	}
	if entry.Type() == fs.ModeSymlink && isSecretFolder(parent, name) {
		return true
	}
	switch name {
	case ".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".boto",
		".vault-token", ".dockercfg", ".terraformrc", "credentials.tfrc.json", "application_default_credentials.json",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".claude.json", ".dev.vars":
		return true
	case "signer.pem", "worker.pem": // irin's own, of a store that this command was not told of
		return holdsEd25519Key(path)
	case ".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf", "gradle.properties", ".envrc":
		return setsSecret(path)
	}
	switch parent + "/" + name {
	case ".docker/config.json", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", "gh/hosts.yml",
		"git/credentials", "config/master.key", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json":
		return true
	case ".cargo/config", ".cargo/config.toml", ".m2/settings.xml", "maven/settings.xml", ".bundle/config":
		return setsSecret(path)
	}
	return isDotenv(name) || isStoreKey(path) || isLogWithToken(path)
}

func isSecretFolder(parent, name string) bool {
	return slices.Contains([]string{".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"}, name) ||
		parent == ".config" && name == "gcloud"
}

// holdsEd25519Key looks for the base64 with which every such private key starts in PKCS#8 (RFC 8410).
func holdsEd25519Key(path string) bool {
	text, whole := readASCII(path)
	return !whole || strings.Contains(text, "MC4CAQAwBQYDK2VwBCIEI")
}

func isStoreKey(path string) bool {
	keys := strings.TrimSuffix(filepath.Dir(path), "/retired")
	if filepath.Ext(path) != ".pem" || filepath.Base(keys) != "keys" {
		return false
	}
	_, err := os.Lstat(keys + "/log.pub")
	return err == nil
}

// isDotenv is true of .env and .env.local, but not of the templates that projects publish.
func isDotenv(name string) bool {
	if name != ".env" && !strings.HasPrefix(name, ".env.") {
		return false
	}
	return !slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
}

// setsSecret reports whether a settings file gives a value to something like a token, or has a URL with a password.
func setsSecret(path string) bool {
	text, whole := readASCII(path)
	if filepath.Ext(path) == ".xml" {
		text = withoutComments(text) // where Maven's own has examples
	}
	for line := range strings.Lines(text) {
		if withoutUserinfo(line) != line || strings.Contains(line, "</password>") || strings.Contains(line, "</passphrase>") {
			return true
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			name, value, ok = strings.Cut(strings.TrimSpace(line), " ") // as in YAML
		}
		// A value such as ${NPM_TOKEN} names a secret, and does not hold it.
		if ok && isSecretName(name) && !strings.HasPrefix(strings.TrimLeft(value, " \t\"'"), "$") {
			return true
		}
	}
	return !whole
}

// withoutComments drops an XML text's comments. One that never ends stays.
func withoutComments(xml string) string {
	var kept strings.Builder
	for {
		before, comment, _ := strings.Cut(xml, "<!--")
		_, after, closed := strings.Cut(comment, "-->")
		if !closed {
			return kept.String() + xml
		}
		kept.WriteString(before)
		xml = after
	}
}

func isSecretName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"token", "pass", "secret", "_auth", "authident", "apikey", "api_key", "access_key", "extraheader"},
		func(word string) bool { return strings.Contains(name, word) })
}

// maxSettings is far more than any real settings file has.
const maxSettings = 4 << 20

// read returns a settings file, unless it is too large. What is no plain file, or is closed to irin too, reads as empty.
func read(path string) (content []byte, whole bool) {
	content, err := plainfile.Read(os.OpenFile, path, maxSettings)
	return content, !errors.Is(err, plainfile.ErrTooLarge)
}

// readASCII is read for a file that may have been saved as UTF-16.
func readASCII(path string) (text string, whole bool) {
	content, whole := read(path)
	return strings.ReplaceAll(string(content), "\x00", ""), whole
}
