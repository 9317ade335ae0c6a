package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// readGrants adds rights to read to a ruleset, leaving holes. Landlock cannot deny, so a folder
// with a hole beneath it is granted entry by entry.
type readGrants struct {
	rules  *ruleset
	hidden []string // never granted
	holes  []string // left out of any folder above them: the hidden paths, and systemSecrets
}

func newReadGrants(rules *ruleset, hide []string) (*readGrants, error) {
	if len(hide) > 0 {
		table, err := os.ReadFile("/proc/self/mountinfo")
		if err != nil {
			return nil, err
		}
		hide = withAliases(hide, parseMounts(string(table)))
	}
	return &readGrants{rules: rules, hidden: hide, holes: slices.Concat(hide, systemSecrets())}, nil
}

func (g *readGrants) isHidden(realPath string) bool { return withinAny(realPath, g.hidden) }

// allow grants what the paths lead to, skipping those that lead nowhere or somewhere hidden.
func (g *readGrants) allow(paths ...string) error {
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		if err != nil || g.isHidden(target) {
			continue
		}
		if err := g.allowAroundHoles(target); err != nil {
			return err
		}
	}
	return nil
}

func (g *readGrants) allowAroundHoles(path string) error {
	if !slices.ContainsFunc(g.holes, func(hole string) bool { return hole != path && within(hole, path) }) {
		return g.rules.allow(path, accessRead)
	}
	// The right to list reaches into the holes too. Without it, ls would fail in this folder.
	if err := g.rules.allow(path, accessList); err != nil {
		return err
	}
	names, err := readNames(path)
	if err != nil && !isOutOfReach(err) {
		return err
	}
	for _, name := range names {
		if entry := filepath.Join(path, name); !slices.Contains(g.holes, entry) {
			if err := g.allowAroundHoles(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// A mount shows the folder root of a file system at point. See proc_pid_mountinfo(5).
type mount struct{ device, root, point string }

func parseMounts(mountinfo string) []mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var mounts []mount
	for line := range strings.Lines(mountinfo) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			mounts = append(mounts, mount{device: fields[2], root: unescape(fields[3]), point: unescape(fields[4])})
		}
	}
	return mounts
}

// withAliases returns paths, and the other places where bind mounts show them or parts of them.
// A container that is given a project and, separately, the store inside it has such a second way in.
func withAliases(paths []string, mounts []mount) []string {
	all := slices.Clone(paths)
	for _, path := range paths {
		home, ok := mountOf(path, mounts)
		if !ok {
			continue
		}
		inFileSystem := rebase(path, home.point, home.root)
		for _, m := range mounts {
			switch {
			case m.device != home.device || m == home:
			case within(inFileSystem, m.root):
				all = append(all, rebase(inFileSystem, m.root, m.point))
			case within(m.root, inFileSystem):
				all = append(all, m.point)
			}
		}
	}
	return all
}

// mountOf returns the innermost mount that holds path; of several at one point, the latest.
func mountOf(path string, mounts []mount) (found mount, ok bool) {
	for _, m := range mounts {
		if within(path, m.point) && len(m.point) >= len(found.point) {
			found, ok = m, true
		}
	}
	return found, ok
}

// rebase returns where path, which is within from, would be if from were at to.
func rebase(path, from, to string) string { return filepath.Join(to, path[len(from):]) }

func harmlessDevices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
}

// systemFolders hold programs and their libraries.
func systemFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"}
}

// systemPaths is what every confined command may read. Of /etc it has only what is known to be
// public: root owns the secrets there, so for root the modes protect nothing.
func systemPaths() []string {
	paths := append(systemFolders(),
		// Each process needs its own folder in /proc. Landlock guards the private parts of the others'.
		"/proc",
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

// systemSecrets stay closed when a Policy opens a folder above them, such as /etc or /.
// /dev is among them because a disk's device holds every hidden file.
func systemSecrets() []string {
	return []string{
		"/dev",
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd",
		"/etc/sudoers", "/etc/sudoers.d", "/etc/ssh", "/etc/krb5.keytab",
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard",
	}
}

// installPaths returns what the programs on a PATH need to read. It never opens the folder above
// an entry as a whole, for that is where ~/.cargo keeps credentials and a project its secrets.
func installPaths(searchPath []string, home string) []string {
	var paths []string
	for _, entry := range searchPath {
		dir, err := filepath.EvalSymlinks(entry)
		if err != nil || withinAny(dir, systemFolders()) || isHome(dir, home) {
			continue
		}
		switch filepath.Base(dir) {
		case "bin", "sbin", "shims":
			paths = append(paths, dir)
			if prefix := filepath.Dir(dir); !isHome(prefix, home) {
				paths = append(paths, installParts(prefix)...)
			}
		default:
			paths = append(paths, executablesIn(dir)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// installParts returns the entries of prefix that belong to installed programs.
// Symlinks are left out, since one could lead anywhere.
func installParts(prefix string) []string {
	entries, _ := os.ReadDir(prefix)
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	wanted := []string{"bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"}
	if filepath.Base(prefix) != ".local" { // there, share holds the user's data
		wanted = append(wanted, "share")
	}
	if has("shims") { // pyenv, rbenv, asdf and their like
		wanted = append(wanted, "shims", "version", "versions", "installs", "plugins", "pyenv.d", "rbenv.d", "nodenv.d")
	}
	if has("go.env") { // a Go toolchain, as opposed to a GOPATH
		wanted = append(wanted, "go.env", "VERSION", "pkg", "src")
	}
	if has("conda-meta") {
		wanted = append(wanted, "ssl")
	}
	if has("Cellar") { // Homebrew
		wanted = append(wanted, "Cellar")
	}
	if has("jmods") { // a JDK
		wanted = append(wanted, "conf", "jmods", "release")
	}
	var parts []string
	for _, e := range entries {
		if slices.Contains(wanted, e.Name()) && e.Type() != fs.ModeSymlink {
			parts = append(parts, filepath.Join(prefix, e.Name()))
		}
	}
	return parts
}

// executablesIn returns the programs in a PATH entry that may hold other things too.
// It skips a folder that anyone can write: /tmp, or a Windows drive where every file looks executable.
func executablesIn(dir string) []string {
	if info, err := os.Stat(dir); err != nil || info.Mode()&0o002 != 0 {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	var programs []string
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			programs = append(programs, filepath.Join(dir, e.Name()))
		}
	}
	return programs
}
