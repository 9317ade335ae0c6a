package sandbox

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// within reports whether path is dir or lies beneath it. Both are clean and absolute.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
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

// above returns the folders above a clean, absolute path, from the nearest.
func above(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for path != "/" {
			if path = filepath.Dir(path); !yield(path) {
				return
			}
		}
	}
}

// A fileID is the same for every path that leads to one file.
type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // it is an int32 on macOS
}

// isNoLink reports whether readlink failed because the file, which exists, is no symlink.
func isNoLink(err error) bool { return errors.Is(err, syscall.EINVAL) }

func ownerOf(info fs.FileInfo) int {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid)
}
