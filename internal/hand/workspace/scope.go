package workspace

import (
	"github.com/irin/irin/internal/hand/git/gitignore"
	"github.com/irin/irin/internal/hand/git/gitindex"
)

// A scope knows which of the names in one folder git would ignore.
type scope struct {
	dir     string // the folder's path in its repository, empty or ending in a slash
	rules   *gitignore.Rules
	index   *gitindex.Index
	ignored bool // The folder itself is ignored, so only what is tracked counts.
}

// ignores reports whether git would ignore a name, and for a folder all that is in it.
func (s scope) ignores(name string, isDir bool) bool {
	return !s.index.Tracks(s.dir+name, isDir) && (s.ignored || s.rules.Ignores(s.dir+name, isDir))
}

// with adds the folder's own .gitignore.
func (s scope) with(gitignore []byte) scope {
	s.rules = s.rules.With(s.dir, gitignore)
	return s
}

// enter returns the scope of a subfolder, still without that folder's .gitignore.
func (s scope) enter(name string) scope {
	s.ignored = s.ignored || s.rules.Ignores(s.dir+name, true)
	s.dir += name + "/"
	return s
}
