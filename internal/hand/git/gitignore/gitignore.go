// Package gitignore matches paths against the rules of gitignore(5), as git does. No rule takes more
// time than its length times the path's.
package gitignore

import (
	"slices"
	"strings"
)

// MaxSize bounds the text of all the files whose rules hold in one folder.
const MaxSize = 1 << 20

// Rules are those of one file, and of the files that it overrides. A nil *Rules ignores nothing.
type Rules struct {
	outer    *Rules
	dir      string
	patterns []pattern
	size     int
}

type pattern struct {
	parts    []string // a glob for each name in a path
	anchored bool     // it is matched with the whole path, and not only with the last name
	negated  bool
	dirOnly  bool
}

// With adds the rules of a file in dir, which is empty or ends in a slash. A file that would take
// the total past [MaxSize] is passed over.
func (r *Rules) With(dir string, file []byte) *Rules {
	added := &Rules{outer: r, dir: dir, size: len(file)}
	if r != nil {
		added.size += r.size
	}
	if len(file) == 0 || added.size > MaxSize {
		return r
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(string(file), "\ufeff"), "\n") {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		if line != "" && line[0] != '#' {
			added.patterns = append(added.patterns, parse(trimSpaces(line)))
		}
	}
	return added
}

// trimSpaces removes the spaces at the end of a line, unless a backslash protects them.
func trimSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
			end = min(i+1, len(line))
		} else if line[i] != ' ' {
			end = i + 1
		}
	}
	return line[:end]
}

func parse(line string) (p pattern) {
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.parts = splitGlob(strings.TrimPrefix(line, "/"))
	if last := len(p.parts) - 1; p.anchored && anyFolders(p.parts[last]) {
		p.parts = slices.Insert(p.parts, last, "*") // "a/**" is what is in a, and not a itself
	}
	return p
}

// Ignores reports whether the rules name a path, which lies under the folder of each. It does not
// look at whether they name a folder above it.
func (r *Rules) Ignores(path string, isDir bool) bool {
	for ; r != nil; r = r.outer {
		names := strings.Split(path[len(r.dir):], "/")
		for _, p := range slices.Backward(r.patterns) {
			if (isDir || !p.dirOnly) && p.matches(names) {
				return !p.negated
			}
		}
	}
	return false
}

func (p pattern) matches(names []string) bool {
	if !p.anchored {
		return matchName(p.parts[0], names[len(names)-1])
	}
	return matchPath(p.parts, names)
}
