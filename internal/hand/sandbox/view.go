package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/realpath"
)

// A view is what a confined command will see of the file system. The caller collects it, and sends it to the
// reaper as a list of entries. There each entry becomes a Landlock rule and, with namespaces, a mount.
//
// Neither can take away what a folder above has given. So a folder with a hole beneath it, such as the
// store, is split: it is given entry by entry, as it is when the command starts.
type view struct {
	setup
	hidden []string          // never given
	holes  map[string]bool   // left out of any folder above them
	split  map[fileID]bool   // the folders above the holes, by every path that leads to them
	named  map[string]bool   // allowed by name, and so no hole for being a credential
	grants map[string]access // by real path
	links  map[string]string // the symlinks on the way to them
	plain  map[string]bool   // what was found on the way to be no symlink
	texts  map[string]string // what to show in place of some holes
	own    []entry           // the sandbox's own folders

	withheld []string // the holes that were found in allowed folders
	searched []string // the folders that have been searched for them
}

// An access is what a command may do with an entry and all beneath it.
type access int

const (
	// mayFind is a symlink, or a folder that is only on the way to something.
	mayFind access = iota
	// mayList shows names, sizes and times, but no content.
	mayList
	// mayOpen shows content to one who knows its name.
	mayOpen
	mayRead
	mayWrite
)

// An entry is one thing in a view.
type entry struct {
	kind   entryKind
	path   string // where the command sees it
	source string // see the kinds
	access access
	id     fileID // of the machine's file, as the caller found it
}

type entryKind int

const (
	entryTree   entryKind = iota // the machine's file or folder at source
	entryFolder                  // a folder with only the entries that follow
	entryLink                    // a symlink to source
	entryText                    // a file whose content is source
)

func newView(s setup, hidden []string) *view {
	v := &view{
		setup: s, hidden: hidden, holes: map[string]bool{}, split: map[fileID]bool{},
		named: map[string]bool{}, grants: map[string]access{}, links: map[string]string{}, plain: map[string]bool{},
		texts: map[string]string{},
	}
	for _, path := range slices.Concat(hidden, systemSecrets()) {
		v.holes[path] = true
	}
	return v
}

func (v *view) isHidden(realPath string) bool { return withinAny(realPath, v.hidden) }

// isWhole reports whether nothing of a folder is hidden or withheld.
func (v *view) isWhole(dir string) bool {
	for hole := range v.holes {
		if within(hole, dir) {
			return false
		}
	}
	return !v.isHidden(dir)
}

// grant gives what a path leads to, unless that is nothing or is hidden.
func (v *view) grant(path string, a access) (realPath string, ok bool) {
	realPath, ok = v.resolve(path)
	if !ok || v.isHidden(realPath) {
		return "", false
	}
	v.grants[realPath] = max(a, v.grants[realPath])
	return realPath, true
}

// resolve is filepath.EvalSymlinks that notes what the command needs in order to go the same way.
func (v *view) resolve(path string) (string, bool) {
	at, linksLeft := "/", realpath.MaxLinks
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if _, given := v.grants[at]; name == ".." && !given {
			v.grants[at] = mayFind
		}
		next := filepath.Join(at, name)
		if v.plain[next] || next == at {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if isNoLink(err) {
			at, v.plain[next] = next, true
			continue
		}
		if linksLeft--; err != nil || linksLeft < 0 {
			return "", false
		}
		v.links[next], rest = target, target+"/"+rest
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at, true
}

// entries returns the view, with each folder before what is in it, and without those of the machine's that are replaced.
func (v *view) entries(isReplaced func(entry) bool) []entry {
	v.markSplit()
	list := map[string]entry{}
	for path, target := range v.links {
		list[path] = entry{kind: entryLink, path: path, source: target}
	}
	for _, path := range slices.Sorted(maps.Keys(v.grants)) {
		if a := v.grants[path]; !isCovered(list, path, a) {
			v.addAroundHoles(list, path, a)
		}
	}
	maps.DeleteFunc(list, func(path string, e entry) bool {
		// With namespaces, these are the sandbox's own.
		own := withinAny(path, []string{"/dev", "/proc"}) && !strings.HasPrefix(path, "/dev/shm/") || path == "/tmp"
		return v.isHidden(path) || v.level == Namespaces && own || isReplaced(e) || v.level == Landlock && e.access == mayFind
	})
	for _, e := range v.own {
		list[e.path] = e
	}
	return slices.SortedFunc(maps.Values(list), func(a, b entry) int { return cmp.Compare(a.path, b.path) })
}

// isCovered reports whether a whole folder above path gives as much already.
func isCovered(list map[string]entry, path string, a access) bool {
	for dir := range above(path) {
		if e, ok := list[dir]; ok && e.kind == entryTree && (e.access == a || e.access == mayRead || a == mayFind) {
			return true
		}
	}
	return false
}

// markSplit finds the folders above the holes. A Landlock rule holds for a folder by whatever path it is
// reached, so they are known by their IDs: a folder that is mounted twice may have the hole in only one place.
func (v *view) markSplit() {
	holes := slices.Collect(maps.Keys(v.holes))
	if v.level == Namespaces {
		holes = append(holes, "/tmp/.") // so that the machine's /tmp never covers the command's own
	}
	seen := map[string]bool{}
	for _, hole := range holes {
		for dir := range above(hole) {
			if seen[dir] {
				break
			}
			seen[dir] = true
			if info, err := os.Stat(dir); err == nil {
				v.split[idOf(info)] = true
			}
		}
	}
}

func (v *view) addAroundHoles(list map[string]entry, path string, a access) {
	if old, ok := list[path]; ok && old.access > a {
		return
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case a == mayFind:
		list[path] = entry{kind: entryFolder, path: path}
	case info.Mode().Type() == fs.ModeSymlink:
		if target, err := os.Readlink(path); err == nil {
			list[path] = entry{kind: entryLink, path: path, source: target}
		}
	case !v.split[idOf(info)]:
		list[path] = entry{kind: entryTree, path: path, source: path, access: a, id: idOf(info)}
	default:
		// At the landlock level the right to list reaches into the holes too. Without it, ls would fail in this folder.
		list[path] = entry{kind: entryFolder, path: path, access: mayList}
		names, _ := readNames(path)
		for _, name := range names {
			child := filepath.Join(path, name)
			if text, ok := v.texts[child]; ok && a == mayRead {
				list[child] = entry{kind: entryText, path: child, source: text, access: a}
			} else if !v.holes[child] && !isScratch(child) {
				v.addAroundHoles(list, child, a)
			}
		}
	}
}
