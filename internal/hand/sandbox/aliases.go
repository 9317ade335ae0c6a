package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/realpath"
)

// A mount shows the folder root of a file system at point. See proc_pid_mountinfo(5).
type mount struct{ device, root, point string }

func parseMounts(mountinfo string) []mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var mounts []mount
	for line := range strings.Lines(mountinfo) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			mounts = append(mounts, mount{device: fields[2], root: unescape(fields[3]), point: unescape(fields[4])})
		}
	}
	return mounts
}

// withAliases returns paths, and the other places where bind mounts show them or parts of them.
// A container that is given a project and, separately, the store inside it has such a second way in.
func withAliases(paths []string, mounts []mount) []string {
	paths = slices.Clone(paths)
	for _, m := range mounts {
		if withinAny(m.point, paths) && !slices.Contains(paths, m.point) {
			paths = append(paths, m.point) // a part that is a mount has aliases of its own
		}
	}
	all := slices.Clone(paths)
	for _, path := range paths {
		home, ok := mountOf(path, mounts)
		if !ok {
			continue
		}
		inFileSystem := rebase(path, home.point, home.root)
		for _, m := range mounts {
			switch {
			case m.device != home.device || m == home:
			case within(inFileSystem, m.root):
				all = append(all, rebase(inFileSystem, m.root, m.point))
			case within(m.root, inFileSystem):
				all = append(all, m.point)
			}
		}
	}
	return all
}

// mountOf returns the innermost mount that holds path; of several at one point, the latest.
func mountOf(path string, mounts []mount) (found mount, ok bool) {
	for _, m := range mounts {
		if within(path, m.point) && len(m.point) >= len(found.point) {
			found, ok = m, true
		}
	}
	return found, ok
}

// rebase returns where path, which is within from, would be if from were at to.
func rebase(path, from, to string) string { return filepath.Join(to, path[len(from):]) }

// resolveHidden returns the real paths of what is to be hidden, and their aliases.
func resolveHidden(paths []string) (hidden []string, err error) {
	for _, path := range paths {
		target, err := realpath.Of(path)
		if err != nil {
			return nil, fmt.Errorf("path to hide: %w", err)
		}
		hidden = append(hidden, target)
	}
	if len(hidden) == 0 || runtime.GOOS != "linux" {
		return hidden, nil
	}
	table, err := os.ReadFile("/proc/self/mountinfo")
	return withAliases(hidden, parseMounts(string(table))), err
}
