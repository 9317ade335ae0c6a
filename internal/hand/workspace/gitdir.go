package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// addGit gives the top of a work tree a .git of its own, which has the history but no hooks or
// credentials. Of the work tree, only the folder below is in the copy.
func (s *scanner) addGit(top *node, repo *repository, below string) error {
	top.repo = repo
	if repo.Own != repo.Common && repo.Config.Get("extensions", "refstorage") == "reftable" {
		return nil // Such a work tree's HEAD is in tables of its own, and only git can merge them.
	}
	git := newFolder(".git", newFile("config", repo.Config.Private()), newFolder("refs"), newFolder("hooks"),
		newFolder("info", newFile("exclude", repo.excludes)), newFolder("logs", newFolder("refs")))
	paths := map[string][]string{
		repo.Common: {"refs", "packed-refs", "reftable", "shallow", "info/attributes", "logs/refs/stash"},
	}
	paths[repo.Own] = append(paths[repo.Own], "HEAD", "MERGE_HEAD", "MERGE_MSG", "info/sparse-checkout")
	for dir, names := range paths {
		for _, name := range names {
			n, err := s.at(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			if n != nil {
				git.lastOn(filepath.Dir(name)).put(n)
			}
		}
	}
	if below != "" {
		// In a sparse checkout, git would check out what lies beside the folder.
		git.put(newFile("config", append(repo.Config.Private(), "[core]\n\tsparseCheckout = false\n"...)))
		if err := s.dropStash(git); err != nil {
			return err
		}
	}
	if repo.scope.index != nil {
		index := newFile("index", repo.scope.index.Encode(func(path string) bool {
			return !strings.HasPrefix(path, below) || top.lastOn(path).role == withheld
		}))
		// Git reads each file that is no older than its index.
		if info, err := os.Stat(filepath.Join(repo.Own, "index")); err == nil {
			index.modified = info.ModTime()
		}
		git.put(index)
	}
	objects := newFolder("objects", newFolder("info"), newFolder("pack"))
	for i, dir := range repo.ObjectFolders() {
		objects.put(&node{name: "lent-" + strconv.Itoa(i), role: borrowed, source: dir}) // which is written after info
	}
	top.put(git.put(objects))
	return nil
}

// dropStash removes the stash, which may hold uncommitted work from all over the repository.
func (s *scanner) dropStash(git *node) error {
	git.put(newFolder("logs")).child("refs").put(&node{name: "stash", role: withheld})
	if packed := git.child("packed-refs"); packed != nil && packed.role == watched {
		refs, err := readAll(s.archive.content(packed))
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(refs))), func(line string) bool {
			return strings.HasSuffix(line, " refs/stash\n")
		})
		git.put(newFile("packed-refs", []byte(strings.Join(lines, ""))))
		return err
	}
	return nil
}
