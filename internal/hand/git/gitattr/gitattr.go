// Package gitattr tells how git converts a file between the work tree and the repository, by the rules
// of gitattributes(5). It does those conversions that need no program.
package gitattr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/hand/git/gitignore"
)

// The states of an attribute that has no value.
const (
	set         = "\x00set"
	unset       = "\x00unset"
	unspecified = ""
)

// Rules are those of one file, and of the files that it overrides. A nil *Rules has none.
type Rules struct {
	outer  *Rules
	lines  []line
	macros map[string][]string
	size   int
}

type line struct {
	pattern *gitignore.Rules
	words   []string
}

// With adds the rules of a file in dir, which is empty or ends in a slash. A file that would take the
// total past [gitignore.MaxSize] is passed over.
func (r *Rules) With(dir string, file []byte) *Rules {
	if len(file) == 0 {
		return r
	}
	added := &Rules{outer: r, size: len(file), macros: map[string][]string{"binary": {"-text"}}}
	if r != nil {
		added.size, added.macros = added.size+r.size, r.macros
	}
	if added.size > gitignore.MaxSize {
		return r
	}
	if dir == "" {
		added.macros = maps.Clone(added.macros)
	}
	for text := range strings.Lines(strings.TrimPrefix(string(file), "\ufeff")) {
		pattern, words := split(strings.TrimSpace(text))
		if name, isMacro := strings.CutPrefix(pattern, "[attr]"); isMacro && dir == "" {
			added.macros[name] = words
		} else if !isMacro && len(words) > 0 {
			// A pattern that starts with # or ! then matches nothing, as it should.
			added.lines = append(added.lines, line{(*gitignore.Rules)(nil).With(dir, []byte(pattern)), words})
		}
	}
	return added
}

func split(line string) (pattern string, words []string) {
	if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
		pattern, _ = strconv.Unquote(quoted)
		return pattern, strings.Fields(line[len(quoted):])
	}
	if words = strings.Fields(line); len(words) == 0 {
		return "", nil
	}
	return words[0], words[1:]
}

// Conversion returns that of a file under the folder of each rule. autoCRLF says whether core.autocrlf is on.
func (r *Rules) Conversion(path string, autoCRLF bool) Conversion {
	states := map[string]string{}
	for file := r; file != nil; file = file.outer {
		for _, l := range slices.Backward(file.lines) {
			if l.pattern.Ignores(path, false) {
				r.fill(states, l.words)
			}
		}
	}
	value := func(name string) string {
		if state := states[name]; state != set && state != unset {
			return state
		}
		return unspecified
	}
	c := Conversion{filter: value("filter") != "", ident: states["ident"] == set}
	if name := strings.Replace(strings.ToUpper(value("working-tree-encoding")), "UTF-", "UTF", 1); name != "UTF8" {
		c.encoding = name
	}
	text := states["text"]
	if text == unspecified {
		text = states["crlf"] // its old name
	}
	switch eol := value("eol"); {
	case text == unset:
	case text == "auto":
		c.eol = eolIfText
	case text == set, text == "input", eol == "lf", eol == "crlf":
		c.eol = eolAlways
	case autoCRLF:
		c.eol = eolIfText
	}
	return c
}

// fill gives a state to each attribute that has none yet, so the last word wins.
func (r *Rules) fill(states map[string]string, words []string) {
	for _, word := range slices.Backward(words) {
		name, state, hasValue := strings.Cut(word, "=")
		switch {
		case word[0] == '-':
			name, state = name[1:], unset
		case word[0] == '!':
			name, state = name[1:], unspecified
		case !hasValue:
			state = set
		}
		if _, decided := states[name]; !decided {
			if states[name] = state; state == set {
				r.fill(states, r.macros[name])
			}
		}
	}
}
