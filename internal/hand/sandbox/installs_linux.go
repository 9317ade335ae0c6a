package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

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
