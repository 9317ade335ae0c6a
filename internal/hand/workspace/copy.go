package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/plainfile"
)

// An amount is what some folders hold.
type amount struct{ entries, bytes int64 }

func (a amount) exceeds(limit amount) bool { return a.entries > limit.entries || a.bytes > limit.bytes }

// A lent folder cannot be removed or renamed, as a build does with its output. So an ignored folder is
// copied unless it is large. Once the copies come to much, only small ones are.
var (
	smallFolder = amount{500, 16 << 20}
	largeFolder = amount{5000, 256 << 20}
	muchCopied  = amount{15_000, 768 << 20}
)

// maxWriters bounds the folders whose files are written at one time.
const maxWriters = 8

// Copy makes a workspace in a box that has not yet started.
func (s *Snapshot) Copy(ctx context.Context, box Box) (*Workspace, error) {
	host, inside, err := box.Workspace(s.topPath)
	if err != nil {
		return nil, err
	}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(min(runtime.GOMAXPROCS(0), maxWriters))
	c := &copier{
		scanner: scanner{ctx: ctx, box: box, trusted: s.trusted}, snapshot: s, host: host,
		inPlace: inside == s.topPath, writers: writers,
	}
	err = c.fill(s.top, "")
	if err = cmp.Or(writers.Wait(), err); err != nil { // A writer's failure stops the walk, and so is the cause.
		return nil, s.copyError(err)
	}
	return &Workspace{Dir: filepath.Join(inside, s.below), snapshot: s, host: host, applied: map[string]bool{}, earlier: map[string]*node{}}, nil
}

// A copier writes nodes into an empty folder that nothing else uses yet. One goroutine walks the tree, and
// leaves each folder's small files to a writer: most of the time is the kernel's, and that can use every core.
// With one writer, a run takes 18% longer.
type copier struct {
	scanner
	snapshot *Snapshot
	host     string
	inPlace  bool   // For the hand, the copy covers the original.
	copied   amount // of ignored folders that could have been lent
	writers  *errgroup.Group
}

// write makes a node at a path from the top of the copy.
func (c *copier) write(n *node, rel string) error {
	switch n.role {
	case withheld:
		return nil
	case ignored:
		if n.mode.IsDir() && c.shouldLend(n.source) {
			return c.lendOrCopy(n.source, rel)
		}
		return c.writeFrom(n.source, rel)
	case borrowed:
		return c.borrow(n.source, rel)
	case watched:
	}
	path := filepath.Join(c.host, rel)
	switch n.mode.Type() {
	case fs.ModeDir:
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
		return c.fill(n, rel)
	case fs.ModeSymlink:
		if err := os.Symlink(string(n.data), path); err != nil {
			return err
		}
		return setTime(path, n)
	default:
		return c.writeFile(n, path)
	}
}

func (c *copier) fill(folder *node, rel string) error {
	var small []*node
	for _, child := range folder.children {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if child.role == watched && child.mode.IsRegular() && child.size < largeFile {
			small = append(small, child)
		} else if err := c.write(child, filepath.Join(rel, child.name)); err != nil {
			return err
		}
	}
	path := filepath.Join(c.host, rel)
	c.writers.Go(func() error {
		for _, file := range small {
			if err := cmp.Or(c.ctx.Err(), c.writeFile(file, filepath.Join(path, file.name))); err != nil {
				return err
			}
		}
		return errors.Join(os.Chmod(path, folder.mode.Perm()|0o700), setTime(path, folder))
	})
	return nil
}

func (c *copier) writeFile(n *node, path string) error {
	src, content := c.snapshot.archive.file, io.ReaderAt(c.snapshot.archive.content(n))
	if n.source != "" {
		var err error
		if src, _, err = plainfile.Open(plainfile.NoLink, n.source); errors.Is(err, fs.ErrNotExist) {
			return nil // A build has removed it meanwhile.
		} else if err != nil {
			return err
		}
		defer src.Close()
		content = src
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	data := n.data
	switch {
	case data != nil:
	case n.size < largeFile:
		data, err = appendSmall(nil, content, n.size)
	default:
		_, err = transfer(file, 0, src, n.offset, n.size)
	}
	if err == nil && len(data) > 0 {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Chmod(n.mode.Perm()), file.Close(), setTime(path, n))
}

// setTime gives a file, link or folder its node's time of modification.
func setTime(path string, n *node) error {
	at := unix.Timespec{Sec: n.modified.Unix(), Nsec: int64(n.modified.Nanosecond())}
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "utimensat", Path: path, Err: err}
	}
	return nil
}

// writeFrom copies straight from the original.
func (c *copier) writeFrom(source, rel string) error {
	n, err := c.at(source)
	if err != nil || n == nil {
		return err
	}
	return c.write(n, rel)
}

func (c *copier) lendOrCopy(source, rel string) error {
	path := filepath.Join(c.host, rel)
	if err := os.Mkdir(path, 0o700); err != nil || c.box.Lend(source, rel) {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return c.writeFrom(source, rel)
}

// shouldLend reads no more of an ignored folder than it must.
func (c *copier) shouldLend(dir string) bool {
	if info, err := os.Stat(dir); err != nil || !c.inPlace || !isOwn(info) {
		return false // The hand could not write to another user's.
	}
	var held amount
	limit := largeFolder
	if c.copied.exceeds(muchCopied) {
		limit = smallFolder
	}
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				held = amount{held.entries + 1, held.bytes + info.Size()}
			}
		}
		if held.exceeds(limit) {
			return fs.SkipAll
		}
		return nil
	})
	if held.exceeds(limit) {
		return true
	}
	c.copied = amount{c.copied.entries + held.entries, c.copied.bytes + held.bytes}
	return false
}

func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// needsRoot reports whether irin can read a folder only by root's powers, which a hand lacks.
func needsRoot(dir string) bool {
	for need := fs.FileMode(0o005); os.Geteuid() == 0 && dir != "/"; dir, need = filepath.Dir(dir), 0o001 {
		if info, err := os.Stat(dir); err == nil && !isOwn(info) && info.Mode()&need != need {
			return true
		}
	}
	return false
}

// borrow makes a folder of git's objects readable, and lists it as an alternate of the folder above rel.
func (c *copier) borrow(source, rel string) error {
	alternate := filepath.Base(rel)
	var err error
	switch {
	case needsRoot(source):
		err = c.writeFrom(source, rel)
	case !c.inPlace || !within(source, c.snapshot.topPath):
		alternate, err = source, c.box.Allow(source)
	default:
		err = c.lendOrCopy(source, rel)
	}
	if err != nil {
		return err
	}
	list, err := os.OpenFile(filepath.Join(c.host, filepath.Dir(rel), "info", "alternates"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(list, alternate)
	return errors.Join(err, list.Close())
}
