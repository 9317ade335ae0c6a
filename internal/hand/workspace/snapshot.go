package workspace

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/hand/git"
	"github.com/irin/irin/internal/hand/git/gitignore"
)

// Options are the choices for [Take].
type Options struct {
	// Alone leaves out the history of a repository whose top is above the folder.
	Alone bool
}

// A Snapshot is a folder as it was at one time. It holds no content of ignored files, nor git's
// objects. It is not safe for use by several goroutines at once.
type Snapshot struct {
	top     *node  // the folder, or the top of its repository with only .git and the way down to the folder
	topPath string // where that is
	below   string // the folder's path from there, empty or ending in a slash
	folder  *node
	dir     string // where the folder is

	scope   scope       // the folder's
	prefix  string      // what `git apply` expects before a path in the folder
	hash    crypto.Hash // and how it names content
	trusted []string    // see scanner
	archive *archive

	attributes attributes
}

// Take records the folder at a real, absolute path, without what the box withholds.
func Take(ctx context.Context, dir string, box Box, opt Options) (*Snapshot, error) {
	file, err := durable.Nameless()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{dir: dir, topPath: dir, hash: crypto.SHA1, trusted: []string{dir}, archive: &archive{file: file}}
	if err := s.take(ctx, box, opt); err != nil {
		return nil, errors.Join(s.copyError(err), s.Close())
	}
	return s, nil
}

// A FolderError is a failure to copy whose cause is in the original, such as a damaged index, and not in the machine.
type FolderError struct{ error }

func (e FolderError) Unwrap() error { return e.error }

func (s *Snapshot) copyError(err error) error {
	if err = fmt.Errorf("copying %s: %w", s.dir, err); isMachines(err) {
		return err
	}
	return FolderError{err}
}

// Close frees the snapshot. Its copies can then make no patch.
func (s *Snapshot) Close() error { return s.archive.file.Close() }

func (s *Snapshot) take(ctx context.Context, box Box, opt Options) error {
	dir := s.topPath
	found := git.Find(dir)
	repo := repositoryOf(found)
	s.prefix = prefixOf(dir, found)
	s.loadAttributes(found)
	s.scope = scope{}.with(git.UserExcludes())
	if repo != nil {
		s.hash = repo.Hash
		if inner, ok, err := repo.scopeOf(s.prefix); err != nil {
			return err
		} else if ok {
			s.scope, s.trusted = inner, append(s.trusted, repo.Common)
		} else {
			repo = nil
		}
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	scan := &scanner{ctx: ctx, box: box, archive: s.archive, trusted: s.trusted}
	s.folder = &node{name: info.Name(), mode: info.Mode(), modified: info.ModTime()}
	s.top = s.folder
	if err := scan.children(s.folder, dir, &s.scope); err != nil || repo == nil || opt.Alone && s.prefix != "" {
		return err
	}
	for s.topPath != repo.Top {
		s.topPath = filepath.Dir(s.topPath)
		s.top = newFolder(filepath.Base(s.topPath), s.top)
	}
	s.below = s.prefix
	return scan.addGit(s.top, repo, s.below)
}

// A scanner turns files into nodes.
type scanner struct {
	ctx context.Context
	box Box
	// archive takes the content of files. Without one, each node only names its source.
	archive *archive
	// trusted are the folders in which a nested repository may keep its history. Otherwise a file
	// named .git, from any download, could bring in another of the user's repositories.
	trusted []string
}

// node returns nil for a file that has gone. Without a scope, nothing is ignored.
func (s *scanner) node(path string, entry fs.DirEntry, in *scope) (*node, error) {
	n := &node{name: entry.Name(), mode: entry.Type()}
	var err error
	switch special := entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0; {
	case special || n.name == ".git" || s.box.Withholds(path, entry):
		n.role = withheld
	case in != nil && in.ignores(n.name, entry.IsDir()):
		n.role, n.source = ignored, path
	case entry.Type().IsRegular():
		err = s.file(n, path)
	default:
		err = s.folderOrLink(n, path, in)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, fs.ErrPermission):
		return &node{name: n.name, role: withheld}, nil
	}
	return n, err
}

// at is node for a path that was not found in a listing.
func (s *scanner) at(path string) (*node, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, nil //nolint:nilerr // What cannot be seen is not copied.
	}
	return s.node(path, fs.FileInfoToDirEntry(info), nil)
}

func (s *scanner) file(n *node, path string) error {
	file, info, err := plainfile.Open(plainfile.NoLink, path)
	if err != nil {
		return err
	}
	defer file.Close()
	n.mode, n.modified = info.Mode(), info.ModTime()
	if s.archive == nil {
		n.source, n.size = path, info.Size()
		return nil
	}
	n.offset, n.size, err = s.archive.add(file, info.Size())
	return err
}

func (s *scanner) folderOrLink(n *node, path string, in *scope) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if n.mode, n.modified = info.Mode(), info.ModTime(); !info.IsDir() {
		target, err := os.Readlink(path)
		n.data, n.size = []byte(target), int64(len(target))
		return err
	}
	repo := s.nestedRepository(path)
	if in != nil && repo != nil {
		in = &repo.scope
	} else if in != nil {
		in = new(in.enter(n.name))
	}
	if err := s.children(n, path, in); err != nil || repo == nil {
		return err
	}
	return s.addGit(n, repo, "")
}

// nestedRepository returns the submodule or other repository whose top is dir, if git could work in it.
func (s *scanner) nestedRepository(dir string) *repository {
	repo := repositoryOf(git.Open(dir))
	if repo == nil || !repo.keptIn(s.trusted) || repo.load() != nil {
		return nil
	}
	return repo
}

func (s *scanner) children(folder *node, dir string, in *scope) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if in != nil {
		in = new(in.with(readRules(filepath.Join(dir, ".gitignore"))))
	}
	for _, entry := range entries {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		child, err := s.node(filepath.Join(dir, entry.Name()), entry, in)
		if err != nil {
			return err
		}
		if child != nil {
			folder.children = append(folder.children, child)
		}
	}
	return nil
}

// readRules returns a .gitignore or .gitattributes of the original. Git too passes over a link, and a file that it cannot read.
func readRules(path string) []byte {
	rules, _ := plainfile.Read(plainfile.NoLink, path, gitignore.MaxSize)
	return rules
}
