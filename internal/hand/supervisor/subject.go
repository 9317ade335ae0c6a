package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// A place is where a hand works. Its paths are real ones.
type place struct {
	dir     string // "" if the hand has no folder but its own
	subject string // the subject's path within dir, if it has one there
}

// NeedsItsSubject reports whether the runner passes over a directive whose subject is a path that it cannot give.
func (r *Runner) NeedsItsSubject() bool { return r.Workspace || r.Agent != nil }

// locate returns where a directive's hand works, or why this runner must pass the directive over.
func (r *Runner) locate(order *directive.Envelope, box *sandbox.Sandbox) (place, error) {
	if !order.Allows(fence.Read) && r.Claim.Hand != record.Unconfined {
		return place{}, nil
	}
	if order.Scope == nil || !filepath.IsAbs(order.Scope.Subject) {
		if r.Workspace && r.WorkDir == "" {
			return place{}, errors.New("its subject names no folder, and the working folder is a home folder")
		}
		return place{dir: r.WorkDir}, nil
	}
	at, err := r.locatePath(order.Scope.Subject, box)
	if err != nil && !r.NeedsItsSubject() {
		return place{dir: r.WorkDir}, nil // To such a command, the subject is only a word.
	}
	return at, err
}

// locatePath follows the links in a subject before it compares, since the proposer chose it.
func (r *Runner) locatePath(subject string, box *sandbox.Sandbox) (place, error) {
	path, err := filepath.EvalSymlinks(subject)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(path)
	}
	if err != nil {
		return place{}, fmt.Errorf("its subject cannot be found: %w", err)
	}
	switch rel, inWorkDir := below(r.WorkDir, path); {
	case inWorkDir && !info.IsDir():
		return place{dir: r.WorkDir, subject: rel}, nil
	case !inWorkDir && !slices.ContainsFunc(r.Within, func(dir string) bool { return holds(dir, path) }):
		return place{}, fmt.Errorf("its subject %+q is outside the working folder and each --within", path)
	case !info.IsDir():
		return place{}, fmt.Errorf("its subject %+q is not a folder", path)
	case unix.Access(path, unix.R_OK|unix.X_OK) != nil, sandbox.IsHome(path), r.withheld(path, box):
		return place{}, fmt.Errorf("its subject %+q is a folder that no hand is given", path)
	}
	return place{dir: path, subject: "."}, nil
}

// withheld reports whether a hand that was given the working folder or a --within would be kept from dir.
func (r *Runner) withheld(dir string, box *sandbox.Sandbox) bool {
	for ; dir != r.WorkDir && !slices.Contains(r.Within, dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err != nil || box.Withholds(dir, fs.FileInfoToDirEntry(info)) {
			return true
		}
	}
	return false
}

// isSubjectsFault reports whether a hand cannot start for a fault in the folder that its subject chose. That
// says nothing of the next directive, as a fault of the working folder or the machine does.
func (u *run) isSubjectsFault(err error) bool {
	if u.place.dir == u.WorkDir {
		return false
	}
	_, inCopy := errors.AsType[workspace.FolderError](err)
	_, inFolder := errors.AsType[folderError](err)
	_, hasCredentials := errors.AsType[*sandbox.CredentialError](err)
	return inCopy || inFolder && hasCredentials
}

// A folderError is a failure to let a hand read its own folder, and not a --read path.
type folderError struct{ error }

func (e folderError) Unwrap() error { return e.error }

func holds(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

// below returns the path relative to dir, if it is dir or lies in it.
func below(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}
