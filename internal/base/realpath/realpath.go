// Package realpath says where a path leads, as the kernel would follow it. The path need not exist yet.
package realpath

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// MaxLinks is as many symlinks as the kernel follows in one path.
const MaxLinks = 40

// Absolute is filepath.Abs without the cleaning, which gets "symlink/.." wrong.
func Absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

// Of returns the absolute path, free of symlinks, of the file that path names or,
// if there is none yet, would name once it is made.
func Of(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	path, err := Absolute(path)
	if err != nil {
		return "", err
	}
	return followLinks(path, MaxLinks)
}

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

// Same reports whether two paths lead to one file, which exists.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Upward yields where a path leads, and then each folder above that. A path that cannot be followed is taken as it is written.
func Upward(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		at, err := Of(path)
		if err != nil {
			at, _ = filepath.Abs(path)
		}
		for yield(at) && at != filepath.Dir(at) {
			at = filepath.Dir(at)
		}
	}
}

// Within reports whether a path leads to a folder, which exists, or to a place beneath it. It compares files
// and not names, so it also knows the folder through a second mount, or in another case.
func Within(path, dir string) bool {
	for at := range Upward(path) {
		if Same(at, dir) {
			return true
		}
	}
	return false
}
