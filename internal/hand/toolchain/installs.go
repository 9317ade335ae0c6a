// Package toolchain finds what the programs on a PATH need from this machine in order to work in a
// sandbox: their installations ([Installs]) and their caches ([Caches]), but never their credentials.
package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SystemFolders hold the system's own programs and libraries.
func SystemFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"}
}

func isSystem(path string) bool {
	return slices.ContainsFunc(SystemFolders(), func(dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") })
}

// IsHome reports whether a real path is a folder that no command should be given by accident:
// someone's home folder, or one that holds the caller's. Under sudo the PATH can be one user's
// and the home folder another's.
func IsHome(dir string) bool { return isHome(dir, realHome()) }

func isHome(dir, home string) bool {
	return dir == "/" || dir == "/root" || filepath.Dir(dir) == "/home" || home != "" && strings.HasPrefix(home+"/", dir+"/")
}

// realHome returns the caller's home folder, or "" if there is none.
func realHome() string {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	return home
}

// Installed is what programs need of the places where they are installed.
type Installed struct {
	// Read names files and folders to read.
	Read []string
	// Mixed names those of the folders that are part of no known toolchain, and so may be a project's, with its credentials.
	Mixed []string
}

// A Resolver says where a path leads, and sees to it that the symlinks on the way will be there
// for the programs. Where they lead is not opened for that.
type Resolver func(path string) (realPath string, ok bool)

// Installs returns what a program, and those on a PATH, need. It never opens the folder above
// an entry as a whole, for that is where ~/.cargo keeps credentials and a project its secrets.
func Installs(program string, searchPath []string, resolve Resolver) Installed {
	f := finder{resolve: resolve, home: realHome(), seen: map[string]bool{}}
	f.Read = append(f.Read, program)
	if info, err := os.Lstat(program); err == nil && info.Mode().Type() == fs.ModeSymlink {
		f.follow(program)
	}
	for _, entry := range searchPath {
		if dir, ok := resolve(entry); ok {
			f.programFolder(dir)
		}
	}
	return f.Installed
}

type finder struct {
	Installed
	resolve Resolver
	home    string
	seen    map[string]bool
}

func (f *finder) isNew(path string) bool {
	defer func() { f.seen[path] = true }()
	return !f.seen[path]
}

// programFolder adds the programs in a folder.
func (f *finder) programFolder(dir string) {
	// Of the system's folders, only this one commonly has links to programs elsewhere.
	if !f.isNew(dir) || isSystem(dir) && dir != "/usr/local/bin" || isHome(dir, f.home) {
		return
	}
	// A folder that anyone can write is /tmp, or a Windows drive where every file looks executable.
	if info, err := os.Stat(dir); err != nil || info.Mode()&0o002 != 0 && !isBin(dir) {
		return
	}
	if isBin(dir) && !isSystem(dir) {
		f.Read = append(f.Read, dir)
		f.prefix(filepath.Dir(dir))
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case e.Type() == fs.ModeSymlink:
			f.follow(path)
		case !isBin(dir) && isProgram(path):
			f.Read = append(f.Read, path)
		}
	}
}

func isBin(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(dir))
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// follow adds the program that a link leads to, as pipx, npm and self-updating programs install them.
func (f *finder) follow(link string) {
	target, ok := f.resolve(link)
	if !ok || !f.isNew(target) || isSystem(target) || !isProgram(target) {
		return
	}
	f.Read = append(f.Read, target)
	if above, _, found := strings.Cut(target, "/node_modules/"); found {
		f.Read = append(f.Read, above+"/node_modules")
	} else if dir := filepath.Dir(target); isBin(dir) {
		f.programFolder(dir)
	} else if filepath.Base(filepath.Dir(dir)) == "versions" || filepath.Dir(dir) == "/opt" {
		f.Read = append(f.Read, dir) // the program's own folder
	}
}

// prefix adds the entries of the folder above a bin folder that belong to installed programs.
func (f *finder) prefix(prefix string) {
	if !f.isNew(prefix + "/") {
		return
	}
	if isHome(prefix, f.home) {
		f.Mixed = append(f.Mixed, prefix+"/bin")
		return
	}
	entries, _ := os.ReadDir(prefix)
	wanted := []string{"bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"}
	if filepath.Base(prefix) != ".local" { // there, share holds the user's data
		wanted = append(wanted, "share")
	}
	common := len(wanted)
	for _, e := range entries {
		wanted = append(wanted, partsBeside(e.Name())...)
	}
	for _, e := range entries {
		switch path := filepath.Join(prefix, e.Name()); {
		case !slices.Contains(wanted, e.Name()):
		case e.Type() == fs.ModeSymlink: // it could lead anywhere
			f.resolve(path)
		default:
			f.Read = append(f.Read, path)
			if len(wanted) == common && e.Name() != "include" {
				f.Mixed = append(f.Mixed, path)
			}
		}
	}
}

// partsBeside returns the further parts of an installation that an entry's name gives away.
func partsBeside(name string) []string {
	switch name {
	case "shims": // pyenv, rbenv, asdf and their like
		return []string{"shims", "version", "versions", "installs", "plugins", "pyenv.d", "rbenv.d", "nodenv.d"}
	case "go.env": // a Go toolchain, as opposed to a GOPATH
		return []string{"go.env", "VERSION", "pkg", "src"}
	case "conda-meta":
		return []string{"ssl"}
	case "Cellar": // Homebrew
		return []string{"Cellar", "opt"}
	case "jmods": // a JDK
		return []string{"conf", "jmods", "release"}
	case "boot": // Maven
		return []string{"boot"}
	}
	return nil
}
