package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/base/realpath"
)

// Workspace makes a folder, host, for the caller to fill with a copy of original, which is a real path. The command
// can write it, and sees it at inside. With namespaces that is original, so build caches find the paths that they know.
func (box *Sandbox) Workspace(original string) (host, inside string, err error) {
	if box.original = original; box.level == Namespaces && !within("/tmp", original) {
		inside, box.isInPlace = original, true
	}
	host, err = box.addPart(workspacePart, inside, mayWrite)
	return host, cmp.Or(inside, host), err
}

// Lend shows the folder from, a real path, at rel in the workspace without copying it. What the command
// changes there is dropped, and git's objects it cannot change. It reports false if that cannot be done, as without namespaces.
func (box *Sandbox) Lend(from, rel string) bool {
	if !box.isInPlace || !filepath.IsLocal(rel) {
		return false
	}
	box.Search(from)
	path := filepath.Join(box.original, rel)
	// git touches a pack in place of writing an object that it has, and an overlay would then copy the pack.
	if filepath.Base(from) == "objects" && strings.Contains(rel, ".git/objects/") && box.view.isWhole(from) {
		box.view.own = append(box.view.own, entry{kind: entryTree, path: path, source: from, access: mayRead})
		return true
	}
	return box.overlay(from, path)
}

// overlay shows a copy-on-write folder at a path, unless it has a hole or the mount fails.
func (box *Sandbox) overlay(from, path string) bool {
	if box.level != Namespaces || !box.view.isWhole(from) {
		return false
	}
	layer := filepath.Join(box.folder, layersPart, strconv.Itoa(len(box.view.own))+"-"+filepath.Base(from))
	box.reaper.send(order{kind: orderOverlay, lower: from, layer: layer})
	if mounted, err := box.reaper.receive(); err != nil || mounted.err != nil {
		return false
	}
	box.view.own = append(box.view.own, entry{kind: entryTree, path: path, source: layer + "/" + mergedPart, access: mayWrite})
	return true
}

// mergedPart is where in its layer's folder an overlay is mounted.
const mergedPart = "merged"

// OnMachine returns where the workspace has its copy of a file of the original, and otherwise the path itself.
func (box *Sandbox) OnMachine(path string) string {
	if inner, ok := box.locate(path, box.original); ok && box.hasCopy(inner) {
		return box.copyOf(inner)
	}
	return path
}

// locate returns the path within dir to which a path leads, by whatever links. A last link that lies in dir is
// not followed, since the copy may have another.
func (box *Sandbox) locate(path, dir string) (inner string, ok bool) {
	if dir == "" || !filepath.IsAbs(path) {
		return "", false
	}
	folder, name := filepath.Split(path)
	folder, err := realpath.Of(folder)
	if inner = filepath.Join(folder, name); err == nil && !within(inner, dir) {
		inner, err = realpath.Of(path)
	}
	return inner, err == nil && within(inner, dir) && !within(inner, box.folder)
}

func (box *Sandbox) copyOf(path string) string {
	return rebase(path, box.original, filepath.Join(box.folder, workspacePart))
}

func (box *Sandbox) hasCopy(path string) bool {
	_, err := os.Lstat(box.copyOf(path))
	return err == nil
}

// copiedFolder returns the folder of the original whose copy a command starts in, if that is not in its place.
func (box *Sandbox) copiedFolder(p *program) string {
	workspace := filepath.Join(box.folder, workspacePart)
	if box.original == "" || box.isInPlace || !within(p.dir, workspace) {
		return ""
	}
	return rebase(p.dir, workspace, box.original)
}

// useCopies makes a command run the workspace's programs, where the workspace is not in the original's place.
// Otherwise a test would pass for what the hand has not changed, or has deleted.
func (box *Sandbox) useCopies(p *program) {
	copied := box.copiedFolder(p)
	if inner, ok := box.locate(p.path, copied); ok {
		p.path = box.copyOf(inner)
		p.args = slices.Concat([]string{p.path}, p.args[1:])
	}
	for i, entry := range p.env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs := filepath.SplitList(list)
			for j, dir := range dirs {
				if inner, ok := box.locate(dir, copied); ok {
					dirs[j] = box.copyOf(inner)
				}
			}
			p.env[i] = "PATH=" + strings.Join(dirs, ":")
		}
	}
}

// isReplaced reports whether the workspace stands in for an entry of the machine's. A copy of a repository's
// subfolder covers the whole repository, and what the command is given of the rest is mounted in it.
func (box *Sandbox) isReplaced(e entry, dir string) bool {
	return box.isInPlace && within(e.path, box.original) && (within(e.path, dir) || box.hasCopy(e.path))
}

// findMountPoints notes what the view will add to the workspace, as paths within that.
func (box *Sandbox) findMountPoints() {
	for _, e := range box.shown {
		if !box.isInPlace || !within(e.path, box.original) || box.hasCopy(e.path) {
			continue
		}
		top := e.path
		for !box.hasCopy(filepath.Dir(top)) && top != box.original {
			top = filepath.Dir(top)
		}
		box.mountPoints = append(box.mountPoints, rebase(top, box.original, "."))
	}
}

// removeMountPoints takes those out again, so that they are no change of the command's.
func (box *Sandbox) removeMountPoints() {
	if len(box.mountPoints) == 0 {
		return
	}
	if root, err := os.OpenRoot(filepath.Join(box.folder, workspacePart)); err == nil {
		for _, path := range box.mountPoints {
			_ = root.RemoveAll(path) // at worst, empty folders stay
		}
		_ = root.Close()
	}
}
