package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Policy says what a confined command may reach beyond its scratch folder.
// Relative paths start at the caller's working folder, and symlinks in them are followed.
type Policy struct {
	// Read names files and folders that the command may read and execute, beyond system
	// folders, the installs on its PATH, its own program and this executable. They must exist.
	Read []string

	// Hide names files and folders whose contents it must never reach, even under a Read,
	// PATH or system folder. They need not exist yet. A symlink inside a hidden folder does
	// not hide its target: name that too.
	Hide []string

	// Net allows TCP and UDP to any address, loopback included. It never allows unix sockets.
	Net bool
}

// resolve returns the policy with real paths, so that a mistake in it is an error from Open.
func (p Policy) resolve() (Policy, error) {
	resolved := Policy{Net: p.Net}
	for _, path := range p.Read {
		if _, err := os.Stat(path); err != nil {
			return Policy{}, fmt.Errorf("path to read: %w", err)
		}
		target, err := realPath(path)
		if err != nil {
			return Policy{}, fmt.Errorf("path to read: %w", err)
		}
		resolved.Read = append(resolved.Read, target)
	}
	for _, path := range p.Hide {
		target, err := realPath(path)
		if err != nil {
			return Policy{}, fmt.Errorf("path to hide: %w", err)
		}
		resolved.Hide = append(resolved.Hide, target)
	}
	return resolved, nil
}

// homeFolder returns the real path of the caller's home folder, or "" if it has none.
func homeFolder() string {
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err != nil || !filepath.IsAbs(home) {
		return ""
	}
	return home
}

// isHome reports whether dir is someone's home folder, or holds the caller's.
// Under sudo the PATH can be one user's and the home folder another's.
func isHome(dir, home string) bool {
	return dir == "/" || dir == "/root" || filepath.Dir(dir) == "/home" || within(home, dir)
}

// IsHome reports whether a real path is a folder that no command should be given by accident:
// someone's home folder, or one that holds the caller's.
func IsHome(dir string) bool { return isHome(dir, homeFolder()) }

// within reports whether path is dir or lies beneath it. Both are clean and absolute.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// absolute is filepath.Abs without the cleaning, which gets "symlink/.." wrong.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

// realPath returns the absolute path, free of symlinks, of the file that path names or,
// if there is none yet, would name once it is made.
func realPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	path, err := absolute(path)
	if err != nil {
		return "", err
	}
	return followLinks(path, maxDanglingLinks)
}

const maxDanglingLinks = 40

// followLinks is filepath.EvalSymlinks for a path whose end may be missing.
func followLinks(path string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || linksLeft == 0 {
		return resolved, err
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir, err = followLinks(dir, linksLeft); err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = dir + "/" + target
		}
		return followLinks(target, linksLeft-1)
	}
	return path, nil
}

// readNames lists a folder, unsorted.
func readNames(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}
