package sandbox

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/irin/irin/internal/hand/credential"
	"github.com/irin/irin/internal/hand/toolchain"
)

func harmlessDevices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
}

// systemPaths is what every confined command may read. Of /etc it has only what is known to be
// public: root owns the secrets there, so for root the modes protect nothing.
func systemPaths() []string {
	paths := append(toolchain.SystemFolders(),
		"/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/openssl.cnf",
	)
	names, _ := readNames("/etc")
	for _, name := range names {
		if isPublicConfig(name) {
			paths = append(paths, "/etc/"+name)
		}
	}
	if slices.Contains(names, "pki") {
		paths = append(paths, "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf")
	}
	if slices.Contains(names, "maven") {
		paths = append(paths, "/etc/maven/m2.conf", "/etc/maven/logging")
		for _, path := range []string{"/etc/maven/settings.xml", "/etc/maven/toolchains.xml"} {
			if info, err := os.Stat(path); err == nil && !credential.Is(path, fs.FileInfoToDirEntry(info)) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// isPublicConfig reports whether an entry of /etc is needed by common programs and holds no secrets.
func isPublicConfig(name string) bool {
	switch name {
	case "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld.so.preload", "alternatives",
		"passwd", "group", "nsswitch.conf", "localtime", "timezone", "locale.alias", "locale.conf",
		"os-release", "lsb-release", "debian_version", "hostname", "shells",
		"hosts", "host.conf", "resolv.conf", "gai.conf", "services", "protocols", "networks",
		"ca-certificates", "crypto-policies", "gnutls",
		"profile", "bash.bashrc", "bashrc", "zsh", "inputrc", "terminfo", "mime.types", "magic", "fonts",
		"gitconfig", "gitattributes", "perl", "R":
		return true
	}
	return strings.HasPrefix(name, "python") || strings.HasPrefix(name, "java") || strings.HasPrefix(name, "ld-musl-")
}

// systemSecrets stay closed when a folder above them is allowed, such as /etc or /.
// /dev is among them because a disk's device holds every hidden file.
func systemSecrets() []string {
	return []string{
		"/dev",
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd",
		"/etc/sudoers", "/etc/sudoers.d", "/etc/ssh", "/etc/krb5.keytab",
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard",
	}
}
