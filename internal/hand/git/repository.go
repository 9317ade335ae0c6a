// Package git reads a repository's layout and settings without running git, which could run the
// repository's own hooks and filters. Its subpackages have the formats of the index, ignore rules, attributes and patches.
package git

import (
	"crypto"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/git/gitindex"
	"github.com/irin/irin/internal/hand/toolchain"
)

// A Repository is one of git's work trees. Its paths are real ones. See gitrepository-layout(5).
type Repository struct {
	Top    string // of the work tree
	Own    string // the folder with its HEAD and index
	Common string // the folder with what linked work trees share; otherwise the same
	Config Config
	Hash   crypto.Hash
}

// Find returns the repository that git would find from dir, or nil.
func Find(dir string) *Repository {
	start, ok := status(dir)
	for at := dir; ok; at = filepath.Dir(at) {
		here, ok := status(at)
		if !ok || here.Dev != start.Dev {
			break
		}
		if repo := Open(at); repo != nil {
			// Anyone can make a /tmp/.git.
			if git, _ := status(repo.Own); at != dir && git.Uid != start.Uid && int(git.Uid) != os.Geteuid() {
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

// Open returns the repository whose top is dir, or nil.
func Open(dir string) *Repository {
	own := filepath.Join(dir, ".git")
	if _, ok := status(own); !ok {
		return nil
	}
	if pointer, ok := strings.CutPrefix(readLine(own), "gitdir: "); ok {
		own = pointer
	}
	r := &Repository{Top: dir, Own: resolve(dir, own), Hash: crypto.SHA1}
	r.Common = resolve(r.Own, readLine(filepath.Join(r.Own, "commondir")))
	if _, ok := status(filepath.Join(r.Common, "objects")); !ok || r.Own == "" || r.Common == "" || readLine(filepath.Join(r.Own, "HEAD")) == "" {
		return nil
	}
	r.Config = readConfig(filepath.Join(r.Common, "config"), filepath.Join(r.Own, "config.worktree"))
	if r.Config.Get("extensions", "objectformat") == "sha256" {
		r.Hash = crypto.SHA256
	}
	return r
}

// readLine returns the text of one of git's small files, or "".
func readLine(path string) string {
	text, _ := plainfile.Read(os.OpenFile, path, maxSettings)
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

// ObjectFolders returns the repository's own folder of objects, and those that it borrows from.
func (r *Repository) ObjectFolders() (found []string) {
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
	add(resolve(r.Common, "objects"))
	return found
}

// KeepsDotfiles reports whether it is a home folder's repository, and so no project's.
func (r *Repository) KeepsDotfiles() bool {
	return toolchain.IsHome(r.Top) || filepath.Base(r.Common) == ".git" && toolchain.IsHome(filepath.Dir(r.Common))
}

// Index reads the list of what it tracks. If it has none yet, the error matches fs.ErrNotExist.
func (r *Repository) Index() (*gitindex.Index, error) {
	return gitindex.Read(r.Hash, func(name string) ([]byte, error) {
		return plainfile.Read(os.OpenFile, filepath.Join(r.Own, name), gitindex.MaxSize)
	})
}

// Excludes returns the ignore rules that are not in the work tree.
func (r *Repository) Excludes() []byte {
	own, _ := plainfile.Read(plainfile.NoLink, filepath.Join(r.Common, "info", "exclude"), maxSettings)
	return slices.Concat(UserExcludes(), []byte("\n"), own)
}
