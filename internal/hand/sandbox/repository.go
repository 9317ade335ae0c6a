package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/hand/git"
)

// AllowRepository lets git work in dir, a real path that is allowed already, also if that is a subfolder of a
// repository or a linked worktree. The command can then read the history, but not the rest of the work tree.
func (box *Sandbox) AllowRepository(dir string) error {
	v, repo := box.view, git.Find(dir)
	if v == nil || repo == nil || repo.KeepsDotfiles() {
		return nil
	}
	paths := append(repo.ObjectFolders(), repo.Common, repo.Own, repo.Top+"/.git")
	for parent := range above(dir) {
		if within(parent, repo.Top) {
			paths = append(paths, parent+"/.gitignore", parent+"/.gitattributes")
		}
	}
	var errs []error
	for _, path := range slices.Compact(paths) {
		// A link there could have come with a clone, and could lead anywhere.
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink && !within(path, dir) {
			if target, ok := v.grant(path, mayRead); ok && !isPublished(target) {
				errs = append(errs, v.withholdIn(target))
			}
		}
	}
	// git distrusts another user's repository, as in a container, for what that could run. Here it runs confined.
	if info, err := os.Stat(repo.Top); err == nil && ownerOf(info) != os.Geteuid() {
		box.env = append(box.env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*")
	}
	switch {
	case v.level == Landlock && repo.Top != dir:
		v.grant(repo.Top, mayList) // git goes by sizes and times, and those show
	case v.level == Namespaces && (repo.Top != dir || len(v.withheld) > 0):
		errs = append(errs, v.excuseAbsentFiles(repo, dir))
	}
	return errors.Join(errs...)
}

// excuseAbsentFiles shows an index by which git does not call the files that the command lacks deleted.
func (v *view) excuseAbsentFiles(repo *git.Repository, dir string) error {
	index, err := repo.Index()
	if err != nil {
		return nil //nolint:nilerr // There is none, or git will say what is wrong with it.
	}
	below, lacksSome := strings.TrimPrefix(dir+"/", repo.Top+"/"), false
	excused := index.Encode(func(path string) bool {
		absent := !strings.HasPrefix(path, below) || withinAny(repo.Top+"/"+path, v.withheld)
		lacksSome = lacksSome || absent
		return absent
	})
	if !lacksSome {
		return nil
	}
	return v.replace(filepath.Join(repo.Own, "index"), excused)
}
