package credential

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// GitConfig reports whether the file at path is a git configuration that holds credentials, and if so
// returns it without them. git cannot work without the rest.
func GitConfig(path string, entry fs.DirEntry) (clean []byte, changed bool) {
	switch entry.Name() {
	case ".gitconfig":
	case "config", "config.worktree":
		if _, err := os.Lstat(filepath.Join(filepath.Dir(path), "HEAD")); err != nil {
			return nil, false
		}
	default:
		return nil, false
	}
	config, whole := read(path)
	if !whole {
		return nil, true
	}
	return CleanGitConfig(config)
}

// CleanGitConfig returns a git configuration without the credentials in its URLs, and without the
// settings that hold one, such as http.extraHeader. See git-config(1) for the syntax.
func CleanGitConfig(config []byte) (clean []byte, changed bool) {
	joined := strings.NewReplacer("\\\\", "\\\\", "\\\r\n", "", "\\\n", "").Replace(string(config))
	var kept strings.Builder
	inAliases := false
	for line := range strings.Lines(joined) {
		line = withoutUserinfo(line)
		section, setting := "", line
		if strings.HasPrefix(strings.TrimLeft(line, "\ufeff \t"), "[") {
			end := sectionEnd(line)
			section, setting = line[:end], line[end:]
			inAliases = strings.HasSuffix(strings.ToLower(section), "[alias]")
		}
		name, value, _ := strings.Cut(setting, "=")
		isScript := strings.Contains(strings.ToLower(name), "helper") && strings.Contains(value, "password=")
		if value != "" && isSecretName(name) && !inAliases || isScript {
			line = section + "\n"
		}
		kept.WriteString(line)
	}
	if kept.String() == joined {
		return config, false
	}
	return []byte(kept.String()), true
}

// isLogWithToken is true of a reflog in which `git pull URL` has left the URL's credentials.
func isLogWithToken(path string) bool {
	_, inGit, _ := strings.Cut(path, ".git/")
	if !strings.Contains("/"+inGit, "/logs/") {
		return false
	}
	log, whole := read(path)
	for line := range strings.Lines(string(log)) {
		if withoutUserinfo(line) != line && !quotesCommit(line) {
			return true
		}
	}
	return !whole
}

// quotesCommit is true of a reflog's line whose message is a commit's subject, which the history has anyway.
func quotesCommit(line string) bool {
	_, message, _ := strings.Cut(line, "\t")
	return slices.ContainsFunc([]string{"commit", "cherry-pick", "revert", "rebase", "am:", "WIP on ", "On "},
		func(action string) bool { return strings.HasPrefix(message, action) })
}

// sectionEnd returns the length of the [section "name"] with which a line starts.
func sectionEnd(line string) int {
	if end := strings.Index(line, `"]`); end >= 0 && strings.Index(line, `"`) < strings.Index(line, "]") {
		return end + len(`"]`)
	}
	return strings.Index(line, "]") + 1
}

// withoutUserinfo removes "user:password@" from each URL in a line. Over HTTP a token can stand for the
// user, so there a user alone goes too if it is as long as one.
func withoutUserinfo(line string) string {
	const shortestToken = 20
	parts := strings.SplitAfter(line, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i]
		if end := strings.IndexAny(authority, "/ \t\r\n"); end >= 0 {
			authority = authority[:end]
		}
		at := strings.LastIndex(authority, "@")
		scheme := strings.ToLower(parts[i-1])
		isHTTP := strings.HasSuffix(scheme, "http://") || strings.HasSuffix(scheme, "https://")
		if at >= 0 && (isHTTP && at >= shortestToken || strings.Contains(authority[:at], ":")) {
			parts[i] = parts[i][at+1:]
		}
	}
	return strings.Join(parts, "")
}
