package workspace

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace/gitindex"
)

// A repository is one of git's work trees in the original. See gitrepository-layout(5).
type repository struct {
	top    string // of the work tree
	own    string // the folder with its HEAD and index
	common string // the folder with what linked work trees share; otherwise the same
	config config
	hash   crypto.Hash

	// After load:
	excludes []byte // the ignore rules that are not in the work tree
	scope    scope  // of the top folder
}

// findRepository returns the repository that git would find from dir, or nil.
func findRepository(dir string) *repository {
	start, ok := status(dir)
	for at := dir; ok; at = filepath.Dir(at) {
		here, ok := status(at)
		if !ok || here.Dev != start.Dev {
			break
		}
		if repo := openRepository(at); repo != nil {
			// Anyone can make a /tmp/.git.
			if git, _ := status(repo.own); at != dir && git.Uid != start.Uid && int(git.Uid) != os.Geteuid() {
				break
			}
			return repo
		}
		if at == "/" {
			break
		}
	}
	return nil
}

func status(path string) (stat syscall.Stat_t, ok bool) {
	err := syscall.Stat(path, &stat)
	return stat, err == nil
}

// openRepository returns the repository whose top is dir, or nil.
func openRepository(dir string) *repository {
	own := filepath.Join(dir, ".git")
	if _, ok := status(own); !ok {
		return nil
	}
	if pointer, ok := strings.CutPrefix(readLine(own), "gitdir: "); ok {
		own = pointer
	}
	r := &repository{top: dir, own: resolve(dir, own), hash: crypto.SHA1}
	r.common = resolve(r.own, readLine(filepath.Join(r.own, "commondir")))
	if _, ok := status(filepath.Join(r.common, "objects")); !ok || r.own == "" || r.common == "" || readLine(filepath.Join(r.own, "HEAD")) == "" {
		return nil
	}
	r.config = readConfig(filepath.Join(r.common, "config"), filepath.Join(r.own, "config.worktree"))
	if r.config.get("extensions", "objectformat") == "sha256" {
		r.hash = crypto.SHA256
	}
	return r
}

// readLine returns the text of one of git's small files, or "".
func readLine(path string) string {
	text, _ := readPlain(os.OpenFile, path, maxSettings)
	return strings.TrimRight(string(text), "\r\n")
}

// resolve returns the real path of one that is given in dir, or "" if there is nothing there.
func resolve(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}

func (r *repository) keptIn(dirs []string) bool {
	inside := func(path string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
	}
	return inside(r.own) && inside(r.common)
}

// load reads what the repository tracks and ignores.
func (r *repository) load() error {
	index, err := gitindex.Read(r.hash, func(name string) ([]byte, error) {
		return readPlain(os.OpenFile, filepath.Join(r.own, name), gitindex.MaxSize)
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", r.own, err)
	}
	own, _ := readPlain(openNoLink, filepath.Join(r.common, "info", "exclude"), maxSettings)
	r.excludes = slices.Concat(userExcludes(), []byte("\n"), own)
	r.scope = scope{index: index}.with(r.excludes)
	return nil
}

// scopeOf returns the scope of a folder in the work tree. It is not ok if the folder is no part of
// the project: if the repository ignores it, or keeps a home folder's dotfiles.
func (r *repository) scopeOf(below string) (in scope, ok bool, err error) {
	if sandbox.IsHome(r.top) || filepath.Base(r.common) == ".git" && sandbox.IsHome(filepath.Dir(r.common)) {
		return scope{}, false, nil
	}
	if err := r.load(); err != nil {
		return scope{}, false, err
	}
	in = r.scope
	for name := range strings.FieldsFuncSeq(below, func(c rune) bool { return c == '/' }) {
		if in = in.with(readIgnoreFile(filepath.Join(r.top, in.dir))); in.ignores(name, true) {
			return scope{}, false, nil
		}
		in = in.enter(name)
	}
	return in, true, nil
}

// objectFolders returns the repository's own folder of objects, and those that it borrows from.
func (r *repository) objectFolders() (found []string) {
	var add func(dir string)
	add = func(dir string) {
		// Whatever this names becomes readable, so it must look the part.
		if _, ok := status(filepath.Join(filepath.Dir(dir), "HEAD")); !ok || filepath.Base(dir) != "objects" || slices.Contains(found, dir) {
			return
		}
		found = append(found, dir)
		for line := range strings.Lines(readLine(filepath.Join(dir, "info", "alternates"))) {
			add(resolve(dir, strings.TrimSpace(line)))
		}
	}
	add(resolve(r.common, "objects"))
	return found
}
