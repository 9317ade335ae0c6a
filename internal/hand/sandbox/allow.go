package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/realpath"
	"github.com/irin/irin/internal/hand/credential"
	"github.com/irin/irin/internal/hand/toolchain"
)

// A CredentialError names a file that holds credentials, and that git cannot do without. Only the
// namespaces level can show a copy without them in its place.
type CredentialError struct{ Path string }

func (e *CredentialError) Error() string {
	return fmt.Sprintf("%+q holds credentials, which the %s level cannot withhold without breaking git", e.Path, Landlock)
}

// Allow lets the command read and execute files and folders, which must exist. Within a folder, well-known
// credential files are withheld, unless they are allowed by name in this call or an earlier one.
//
// Like the other methods that prepare the sandbox, it must be called before Start, and by one goroutine.
func (box *Sandbox) Allow(paths ...string) error {
	if box.view == nil {
		return nil
	}
	var given []string
	for _, path := range paths {
		_, err := os.Stat(path)
		if err == nil {
			path, err = realpath.Absolute(path)
		}
		if err != nil {
			return fmt.Errorf("path to read: %w", err)
		}
		if target, ok := box.view.grant(path, mayRead); ok {
			box.view.named[target] = true
			given = append(given, target)
		}
	}
	var errs []error
	for _, path := range given {
		errs = append(errs, box.view.withholdIn(path))
	}
	return errors.Join(errs...)
}

// Search finds what must be withheld in a folder, without allowing it. After that, [Sandbox.Withholds] also
// knows the files that are credentials only because a link such as .env leads to them.
func (box *Sandbox) Search(dir string) {
	if v := box.view; v != nil && !isPublished(dir) && !withinAny(dir, v.searched) {
		_ = v.withholdIn(dir) // It objects only to git configurations, which whoever copies them must clean.
		v.searched = append(v.searched, dir)
	}
}

// Withholds reports whether a file in a folder that the command is given must be kept from it: a hidden
// path, credentials, another sandbox, or a way to talk to a process outside. path is a real path.
// A git configuration is not withheld, and needs [credential.CleanGitConfig].
func (box *Sandbox) Withholds(path string, entry fs.DirEntry) bool {
	return isScratch(path) || box.view != nil && box.view.withholds(path, entry)
}

func (v *view) withholds(path string, entry fs.DirEntry) bool {
	const special = fs.ModeSocket | fs.ModeNamedPipe | fs.ModeDevice
	switch {
	case v.isHidden(path), isScratch(path), entry.Type()&special != 0:
		return true
	case v.named[path]:
		return false
	}
	return v.holes[path] || credential.Is(path, entry)
}

// withholdIn makes a hole of each thing beneath dir that must be withheld.
func (v *view) withholdIn(dir string) error {
	if withinAny(dir, append(toolchain.SystemFolders(), "/proc", "/sys")) {
		return nil
	}
	var errs []error
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		if v.withholds(path, e) {
			v.addHole(path, e)
		} else if e.IsDir() && !isPublished(path) && !v.named[path] {
			errs = append(errs, v.withholdIn(path))
		} else if clean, changed := credential.GitConfig(path, e); changed && !v.named[path] {
			errs = append(errs, v.replace(path, clean))
		}
	}
	return errors.Join(errs...)
}

func (v *view) addHole(path string, e fs.DirEntry) {
	if v.isHarmless(path, e.Type()) {
		return
	}
	if !v.holes[path] && !isScratch(path) && !v.isHidden(path) {
		v.withheld = append(v.withheld, path)
	}
	v.holes[path] = true
	if e.Type() != fs.ModeSymlink {
		return
	}
	// .env is often a link to one of several files.
	if target, err := filepath.EvalSymlinks(path); err == nil && !v.named[target] && !withinAny(target, toolchain.SystemFolders()) {
		v.holes[target] = true
	}
}

// isHarmless is true of a socket or a FIFO that the command cannot write to anyway, and that so needs no split.
// A read-only mount does not protect them.
func (v *view) isHarmless(path string, kind fs.FileMode) bool {
	return kind == fs.ModeNamedPipe && v.landlockHolds(path) || kind == fs.ModeSocket && (v.level == Landlock || v.landlockABI >= abiUnixSockets)
}

// landlockHolds reports whether a path has only the rights that it is given. With namespaces, whatever
// is mounted in the command's own temporary folders also has the rights of those.
func (v *view) landlockHolds(path string) bool {
	return v.level == Landlock || v.landlockABI >= abiRefer && !withinAny(path, []string{"/tmp", "/dev/shm"})
}

// isPublished is true of large folders in which nothing is the user's own.
func isPublished(dir string) bool {
	return slices.Contains([]string{"node_modules", "site-packages"}, filepath.Base(dir)) || strings.HasSuffix(dir, ".git/objects")
}

// replace shows a file with other content.
func (v *view) replace(path string, content []byte) error {
	if v.level != Namespaces {
		return &CredentialError{Path: path}
	}
	v.holes[path] = true
	v.texts[path] = string(content)
	return nil
}
