package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/git"
	"github.com/irin/irin/internal/hand/git/gitattr"
	"github.com/irin/irin/internal/hand/git/gitignore"
)

const attributesName = ".gitattributes"

// attributes tell how `git apply` converts each file of the folder. It reads a file as git would store
// it, patches that, and converts the result back, whether the entry has hunks or is binary.
type attributes struct {
	git.Conversions
	prefix string                  // the folder's path in its repository
	read   func(dir string) []byte // returns the rules of a folder, by its path from that one; nil outside a repository
	above  *gitattr.Rules
	known  map[string]*gitattr.Rules
}

// loadAttributes reads the rules that lie outside the snapshot. The repository may be nil.
func (s *Snapshot) loadAttributes(repo *git.Repository) {
	a := attributes{Conversions: git.ReadConversions(repo), prefix: s.prefix, known: map[string]*gitattr.Rules{}}
	a.above = a.above.With("", a.User)
	if repo != nil {
		a.read = s.attributesIn
		for i, c := range []byte("/" + s.prefix)[:len(s.prefix)] {
			if c == '/' {
				a.above = a.above.With(s.prefix[:i], readRules(filepath.Join(repo.Top, s.prefix[:i], attributesName)))
			}
		}
	}
	s.attributes = a
}

func (s *Snapshot) attributesIn(dir string) (rules []byte) {
	switch n := s.folder.at(dir + attributesName); {
	case n == nil || !n.mode.IsRegular():
	case n.role == ignored:
		rules = readRules(n.source)
	case n.size <= gitignore.MaxSize:
		rules, _ = readAll(s.archive.content(n))
	}
	return rules
}

// inCopy returns the attributes as the hand left them.
func (a attributes) inCopy(root *os.Root) *attributes {
	if a.known = map[string]*gitattr.Rules{}; a.read != nil {
		a.read = func(dir string) []byte {
			rules, _ := plainfile.Read(plainIn(root), dir+attributesName, gitignore.MaxSize)
			return rules
		}
	}
	return &a
}

func (a *attributes) conversion(path string) gitattr.Conversion {
	dir, _ := filepath.Split(path)
	return a.rules(dir).With("", a.Own).Conversion(a.prefix+path, a.AutoCRLF)
}

func (a *attributes) rules(dir string) *gitattr.Rules {
	rules, ok := a.known[dir]
	if ok {
		return rules
	}
	if rules = a.above; dir != "" {
		parent, _ := filepath.Split(strings.TrimSuffix(dir, "/"))
		rules = a.rules(parent)
	}
	if a.read != nil {
		rules = rules.With(a.prefix+dir, a.read(dir))
	}
	if len(a.known) >= maxDepth { // A hand's rules could otherwise fill the memory.
		clear(a.known)
	}
	a.known[dir] = rules
	return rules
}
