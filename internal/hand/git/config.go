package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/credential"
)

// maxSettings is far more than any of git's settings files has.
const maxSettings = 4 << 20

// A Config is the settings of some of git's configuration files, in order. See git-config(1).
type Config []setting

type setting struct {
	header  string // such as [remote "origin"]
	section string // in lower case, as is the key
	key     string
	line    string // the key and its value, as they were written
}

// readConfig passes over files that cannot be read, follows no includes, and keeps no credentials.
func readConfig(paths ...string) (c Config) {
	for _, path := range paths {
		text, _ := plainfile.Read(os.OpenFile, path, maxSettings)
		text, _ = credential.CleanGitConfig(text)
		joined := strings.NewReplacer(`\\`, `\\`, "\\\r\n", "", "\\\n", "").Replace(strings.TrimPrefix(string(text), "\ufeff"))
		var s setting
		for line := range strings.Lines(joined) {
			if s.line = strings.TrimSpace(line); strings.HasPrefix(s.line, "[") {
				end := headerEnd(s.line)
				s.header, s.section, s.line = s.line[:end], firstWord(s.line[1:]), strings.TrimSpace(s.line[end:])
			}
			if s.key = firstWord(s.line); s.key != "" {
				c = append(c, s)
			}
		}
	}
	return c
}

func headerEnd(line string) int {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == '\\':
			i++
		case line[i] == '"':
			quoted = !quoted
		case line[i] == ']' && !quoted:
			return i + 1
		}
	}
	return len(line)
}

func firstWord(text string) string {
	return strings.ToLower(text[:strings.IndexAny(text+" ", " \t=].#;")])
}

// Get returns the last value of a setting, or "".
func (c Config) Get(section, key string) string {
	for _, s := range slices.Backward(c) {
		if s.section == section && s.key == key {
			_, value, _ := strings.Cut(s.line, "=")
			if value = strings.TrimSpace(value); strings.HasPrefix(value, `"`) {
				value, _, _ = strings.Cut(value[1:], `"`)
				return value
			}
			return strings.TrimSpace(value[:strings.IndexAny(value+"#", "#;")])
		}
	}
	return ""
}

// Private returns the file for a copy of the repository.
func (c Config) Private() []byte {
	// The hand's HOME is empty, and git makes no commit without an author.
	out := []byte("[user]\n\tname = irin hand\n\temail = hand@irin.invalid\n")
	header := ""
	for _, s := range c {
		if s.reachesOutside() {
			continue
		}
		if s.header != header {
			out, header = fmt.Appendln(out, s.header), s.header
		}
		out = fmt.Appendf(out, "\t%s\n", s.line)
	}
	// A copy keeps sizes and modification times, so by those alone the index still holds, and git need not read each file.
	return append(out, "[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"...)
}

// reachesOutside reports whether a setting needs files, keys or daemons that a copy lacks.
func (s setting) reachesOutside() bool {
	switch s.section + "." + s.key {
	case "core.worktree", "core.bare", "core.hookspath", "core.fsmonitor", "core.excludesfile", "core.attributesfile",
		"extensions.worktreeconfig", "commit.gpgsign", "commit.template", "tag.gpgsign", "include.path", "includeif.path":
		return true
	}
	return false
}

// UserExcludes returns the ignore rules that the user has for all repositories. A repository's own
// core.excludesFile is not read, as the hand gets to see these rules, and that could name any file.
func UserExcludes() []byte { return userConfig().file("excludesfile", "ignore") }

// userPath returns the path of one of the user's files, given as in a setting.
func userPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		return filepath.Join(home, rest)
	}
	return path
}

func userFile(name string) string {
	return userPath(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config") + "/git/" + name)
}

func userConfig() Config {
	if file := os.Getenv("GIT_CONFIG_GLOBAL"); file != "" {
		return readConfig(file)
	}
	return readConfig(userFile("config"), userPath("~/.gitconfig"))
}

// file returns the content of the file that a setting of core names, or else of the user's file of that name.
func (c Config) file(key, name string) []byte {
	content, _ := plainfile.Read(os.OpenFile, cmp.Or(userPath(c.Get("core", key)), userFile(name)), maxSettings)
	return content
}

// Conversions has what decides how git converts files, apart from the work tree's .gitattributes.
type Conversions struct {
	User, Own []byte // the attributes that the work tree overrides, and those that override it
	AutoCRLF  bool
}

// ReadConversions reads them for a repository, which may be nil.
func ReadConversions(r *Repository) (c Conversions) {
	config := slices.Concat(readConfig("/etc/gitconfig"), userConfig())
	if r != nil {
		config = append(config, r.Config...)
		c.Own, _ = plainfile.Read(os.OpenFile, filepath.Join(r.Common, "info", "attributes"), maxSettings)
	}
	c.User = config.file("attributesfile", "attributes")
	c.AutoCRLF = slices.Contains([]string{"true", "yes", "on", "1", "input"}, strings.ToLower(config.Get("core", "autocrlf")))
	return c
}
