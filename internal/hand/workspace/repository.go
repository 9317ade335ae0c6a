package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/hand/git"
)

// A repository is one of git's work trees in the original.
type repository struct {
	*git.Repository

	// After load:
	excludes []byte // the ignore rules that are not in the work tree
	scope    scope  // of the top folder
}

func repositoryOf(found *git.Repository) *repository {
	if found == nil {
		return nil
	}
	return &repository{Repository: found}
}

func (r *repository) keptIn(dirs []string) bool {
	inside := func(path string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
	}
	return inside(r.Own) && inside(r.Common)
}

// load reads what the repository tracks and ignores.
func (r *repository) load() error {
	index, err := r.Index()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", r.Own, err)
	}
	r.excludes = r.Excludes()
	r.scope = scope{index: index}.with(r.excludes)
	return nil
}

// scopeOf returns the scope of a folder in the work tree. It is not ok if the folder is no part of
// the project: if the repository ignores it, or keeps a home folder's dotfiles.
func (r *repository) scopeOf(below string) (in scope, ok bool, err error) {
	if r.KeepsDotfiles() {
		return scope{}, false, nil
	}
	if err := r.load(); err != nil {
		return scope{}, false, err
	}
	in = r.scope
	for name := range strings.FieldsFuncSeq(below, func(c rune) bool { return c == '/' }) {
		if in = in.with(readRules(filepath.Join(r.Top, in.dir, ".gitignore"))); in.ignores(name, true) {
			return scope{}, false, nil
		}
		in = in.enter(name)
	}
	return in, true, nil
}
