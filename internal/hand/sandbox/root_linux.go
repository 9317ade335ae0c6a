package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// machine is where the machine's own files are while a new root is built.
const machine = "/.machine"

// A newRoot is the file system of a command with namespaces. It starts empty, so what the view leaves out,
// such as the machine's sockets, is not there at all. Its methods run on the launcher's thread.
type newRoot struct {
	rules     *ruleset
	proc, shm int // descriptors, through which the other threads measure the command

	folders  map[string]bool // known to be there, and no symlinks
	trees    []string        // where the machine's own folders are mounted
	skeleton []string        // file systems that hold only mount points, and end up read-only
}

// makeRoot moves the calling thread into a new root that has /proc, /dev and /tmp.
func makeRoot(folder string, rules *ruleset) (*newRoot, error) {
	r := &newRoot{rules: rules, folders: map[string]bool{"/": true}}
	staging, tmp := filepath.Join(folder, homePart), filepath.Join(folder, tmpPart)
	return r, inTurn(
		func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNS)) },
		func() error { return mountAt("/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return mountAt(staging, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755") },
		func() error { return os.Mkdir(staging+machine, 0o700) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(staging, staging+machine)) },
		func() error { return os.Chdir("/") },
		func() (err error) {
			r.proc, err = r.mountNew("/proc", "proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, "", mayRead)
			return err
		},
		r.makeDev,
		func() error { return os.Mkdir(machine+tmp, scratchMode) },
		func() error { return r.bind(entry{path: "/tmp", source: tmp, access: mayWrite}) },
	)
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func mountAt(path, kind string, flags uintptr, options string) error {
	if err := unix.Mount(kind, path, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount " + kind, Path: path, Err: err}
	}
	return nil
}

// mountNew mounts a new file system, and returns a descriptor of it.
func (r *newRoot) mountNew(path, kind string, flags uintptr, options string, a access) (int, error) {
	if err := errors.Join(r.makeFolder(path), mountAt(path, kind, flags|unix.MS_NOSUID, options)); err != nil {
		return 0, err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, r.rules.allowFile(openedPath{path: path, fd: fd, isDir: true}, a.rights())
}

func (r *newRoot) makeDev() (err error) {
	if r.shm, err = r.mountNew("/dev/shm", "tmpfs", unix.MS_NODEV, "mode=1777", mayWrite); err != nil {
		return err
	}
	if _, err := r.mountNew("/dev/pts", "devpts", unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620,max=256", mayWrite); err != nil {
		return err
	}
	// /dev/tty is whichever terminal a process has made its own, and the command starts with none.
	for _, device := range append(harmlessDevices(), "/dev/tty") {
		if err := r.mountTree(device, device, unix.MOUNT_ATTR_RDONLY, rightsDevice); err != nil {
			return err
		}
	}
	for _, link := range [][2]string{
		{"pts/ptmx", "/dev/ptmx"}, {descriptorFolder, "/dev/fd"}, {"fd/0", "/dev/stdin"}, {"fd/1", "/dev/stdout"}, {"fd/2", "/dev/stderr"},
	} {
		if err := os.Symlink(link[0], link[1]); err != nil {
			return err
		}
	}
	return r.rules.allow("/dev", rightList)
}

// show adds a view, and then takes the machine's own root away.
func (r *newRoot) show(view []entry) error {
	for _, e := range view {
		if err := r.add(e); err != nil {
			return err
		}
	}
	if !r.folders["/var/tmp"] && r.makeFolder("/var") == nil {
		_ = os.Symlink("/tmp", "/var/tmp") // it fails if the view has the machine's
	}
	if err := errors.Join(os.NewSyscallError("umount", unix.Unmount(machine, unix.MNT_DETACH)), os.Remove(machine)); err != nil {
		return err
	}
	for _, path := range append(r.skeleton, "/") {
		if err := unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return &fs.PathError{Op: "mount_setattr", Path: path, Err: err}
		}
	}
	return nil
}

func (r *newRoot) add(e entry) error {
	isThere := withinAny(e.path, r.trees) && (e.kind != entryTree || e.source == e.path)
	var err error
	switch {
	case isThere:
	case e.kind == entryTree:
		return r.bind(e)
	case e.kind == entryFolder:
		err = r.makeFolder(e.path)
	case e.kind == entryLink:
		err = errors.Join(r.makeFolder(filepath.Dir(e.path)), os.Symlink(e.source, e.path))
	default:
		err = errors.Join(r.makeFolder(filepath.Dir(e.path)), os.WriteFile(e.path, []byte(e.source), 0o600))
	}
	if err != nil {
		return err
	}
	return r.rules.allow(e.path, e.access.rights())
}

// makeFolder is os.MkdirAll that follows no symlink: one in a workspace may be an earlier command's work.
func (r *newRoot) makeFolder(path string) error {
	if r.folders[path] {
		return nil
	}
	parent := filepath.Dir(path)
	if err := r.makeFolder(parent); err != nil {
		return err
	}
	r.folders[path] = true
	if err := unix.Mkdir(path, 0o755); err != nil {
		if info, statErr := os.Lstat(path); statErr != nil || !info.IsDir() {
			return &fs.PathError{Op: "mkdir", Path: path, Err: err}
		}
	}
	// The way to a read-only folder must not be writable for being in a temporary one.
	if slices.Contains([]string{"/tmp", "/dev/shm"}, parent) {
		r.skeleton = append(r.skeleton, path)
		return mountAt(path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
	}
	return nil
}

func (r *newRoot) bind(e entry) error {
	attributes := uint64(unix.MOUNT_ATTR_NODEV)
	if e.access != mayWrite {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	return r.mountTree(e.source, e.path, attributes, e.access.rights())
}

// mountTree shows the machine's file or folder at a path, or nothing if it is out of reach.
func (r *newRoot) mountTree(source, path string, attributes, rights uint64) error {
	file, err := openExactly(machine + source)
	if isOutOfReach(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer closeFD(file.fd)
	if err := r.makeMountPoint(path, file.isDir); err != nil {
		return err
	}
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(file.fd, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err == nil {
		defer closeFD(tree)
		err = unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID})
	}
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if errors.Is(err, unix.ENOENT) && isDeleted(file.fd) { // since it was opened
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "mount", Path: path, Err: err}
	}
	if file.isDir && source == path {
		r.trees = append(r.trees, path)
	}
	return r.rules.allowFile(file, rights)
}

func isDeleted(fd int) bool {
	path, _ := pathOf(fd)
	return strings.HasSuffix(path, " (deleted)")
}

func (r *newRoot) makeMountPoint(path string, isDir bool) error {
	if err := r.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	var err error
	if isDir {
		r.folders[path], err = true, unix.Mkdir(path, 0o755)
	} else {
		err = unix.Mknod(path, unix.S_IFREG, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return &fs.PathError{Op: "make mount point", Path: path, Err: err}
	}
	return nil
}

// overlay mounts a copy-on-write view of the machine's folder lower in the folder layer, which it makes.
func (r *newRoot) overlay(lower, layer string) error {
	var links []any // of descriptors, since paths in options would need escaping
	for i, path := range []string{lower, layer + "/upper", layer + "/work", layer + "/" + mergedPart} {
		if i > 0 {
			if err := os.MkdirAll(machine+path, 0o755); err != nil { //nolint:gosec // the folder above is private
				return err
			}
		}
		file, err := openExactly(machine + path)
		if err != nil {
			return err
		}
		defer closeFD(file.fd)
		links = append(links, descriptorLink(file.fd))
	}
	// Without volatile, the end of the sandbox would flush the whole file system.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile", links[:3]...)
	return mountAt(machine+layer+"/"+mergedPart, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}
