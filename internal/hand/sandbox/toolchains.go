package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/hand/credential"
	"github.com/irin/irin/internal/hand/toolchain"
)

// allowPrograms gives a command the system, and what the programs on its PATH need. It returns variables for them.
func (box *Sandbox) allowPrograms(p program) (env []string, err error) {
	v, path := box.view, searchPath(p.env)
	installed := toolchain.Installs(p.path, path, v.resolve)
	// A link from elsewhere must not run the original in place of what the hand has made of it.
	copied := box.copiedFolder(&p)
	installed.Read = slices.DeleteFunc(installed.Read, func(path string) bool {
		_, isOriginal := box.locate(path, copied)
		return isOriginal
	})
	self, _ := os.Executable()
	for _, path := range slices.Concat(systemPaths(), installed.Read, []string{self}) {
		v.grant(path, mayRead)
	}
	for _, dir := range installed.Mixed {
		box.Search(dir)
	}
	if v.level == Landlock {
		// Each process needs its own folder in /proc. Landlock guards the private parts of the others'.
		v.grant("/proc", mayRead)
		env = toolchain.JavaOptions(path, box.Scratch())
	} else {
		v.own = append(v.own, passwdWithHome(box.Scratch())...)
	}
	online := box.net || slices.ContainsFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, "HTTPS_PROXY=") })
	for _, cache := range toolchain.Caches(path) {
		if !box.allowCache(cache, online) {
			continue
		}
		if cache.Variable != "" {
			env = append(env, cache.Variable)
		}
		if cache.Link != "" {
			link := filepath.Join(box.Scratch(), cache.Link)
			if err := os.MkdirAll(filepath.Dir(link), scratchMode); err != nil {
				return nil, err
			}
			if err := os.Symlink(cache.Path, link); err != nil {
				return nil, err
			}
		}
	}
	return env, nil
}

// allowCache reports whether the command can be given a cache. One that can download must be able to add
// to it, and where it cannot, it is better off with an empty cache of its own.
func (box *Sandbox) allowCache(cache toolchain.Cache, online bool) bool {
	path, ok := box.view.resolve(cache.Path)
	if info, err := os.Stat(path); !ok || err != nil || credential.Is(cache.Path, fs.FileInfoToDirEntry(info)) {
		return false
	}
	if cache.Kind == toolchain.Downloads && online {
		return box.overlay(path, path)
	}
	a := mayRead
	if cache.Kind == toolchain.Keyed {
		a = mayOpen
	}
	_, ok = box.view.grant(path, a)
	return ok
}

// passwdWithHome returns an /etc/passwd in which this user has another home folder. Java and ssh look there, not at HOME.
func passwdWithHome(home string) []entry {
	const path, uidField, homeField = "/etc/passwd", 2, 5
	content, err := os.ReadFile(path)
	if err != nil || strings.ContainsAny(home, ":\n") {
		return nil
	}
	uid := strconv.Itoa(os.Getuid())
	// A user from a directory service has no line, and the service is out of reach.
	own := []string{"user", "x", uid, strconv.Itoa(os.Getgid()), "", home, "/bin/sh\n"}
	var others strings.Builder
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n")+"\n", ":"); len(fields) == len(own) && fields[uidField] == uid {
			own, fields[homeField] = fields, home
		} else {
			others.WriteString(line)
		}
	}
	return []entry{{kind: entryText, path: path, source: strings.Join(own, ":") + others.String(), access: mayRead}}
}
