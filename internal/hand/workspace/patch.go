package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/base/text"
)

// Why a change is left out of a patch.
var (
	errSpecial    = errors.New("it is not a file, a link or a folder")
	errRefused    = errors.New("git refuses that name")
	errTooDeep    = errors.New("its path is too long")
	errTooMany    = errors.New("there are too many new files")
	errTooLarge   = errors.New("it does not fit in the patch")
	errInTheWay   = errors.New("the original has something there that the patch does not remove")
	errOutside    = errors.New("it is outside the working folder")
	errWasIgnored = errors.New("it was already there, and ignored")
	errTooSlow    = errors.New("time ran out")
)

// PatchOptions are the choices for [Workspace.Patch].
type PatchOptions struct {
	// Limit is the size of the largest patch. It is at most 256 MiB, which is the default.
	Limit int64
	// Secrets are kept out of the patch, by leaving out each file that holds one.
	Secrets secret.Set
}

// A Patch is what changed in a workspace.
type Patch struct {
	// Data is for `git apply`, which refuses it if it is empty.
	Data []byte
	// Files is the number of files that it changes.
	Files int
	// Omitted is the number of changes that it lacks, and LeftOut has the first hundred.
	Omitted int
	LeftOut []Omission
	// Raw has the paths of the changes that `git apply` skips, because git converts those files.
	Raw []string

	secrets secret.Set
}

// An Omission is a change that is not in a patch. Its path, from the folder, is the hand's text with secrets masked.
type Omission struct{ Path, Why string }

func (p *Patch) omit(path string, why error) {
	if pathErr, ok := errors.AsType[*fs.PathError](why); ok {
		why = pathErr.Err
	}
	if p.Omitted++; len(p.LeftOut) < 100 {
		p.LeftOut = append(p.LeftOut, Omission{p.secrets.Mask(path), p.secrets.Mask(why.Error())})
	}
}

// Note says in one line of two kilobytes at most what was left out, and what `git apply` skips. It is empty if nothing is.
func (p *Patch) Note() string {
	var notes, omitted, raw []string
	short := func(s string) string { return text.Clip(text.Line(s), 100) }
	for _, o := range p.LeftOut[:min(len(p.LeftOut), 5)] {
		omitted = append(omitted, fmt.Sprintf("%s (%s)", short(o.Path), short(o.Why)))
	}
	for _, path := range p.Raw[:min(len(p.Raw), 5)] {
		raw = append(raw, short(path))
	}
	if p.Omitted > 0 {
		notes = append(notes, PatchName+" leaves out "+someOf(omitted, p.Omitted))
	}
	if len(raw) > 0 {
		notes = append(notes, fmt.Sprintf("git converts %s, which `git apply` therefore skips; after it, pipe %s into: %s",
			someOf(raw, len(p.Raw)), PatchName, rawCommand))
	}
	return strings.Join(notes, "; ")
}

func someOf(named []string, all int) string {
	if more := all - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, ", ")
}

// Patch compares the workspace with its snapshot, once the hand's processes have ended. It needs no room
// on disk. If ctx ends, the patch has what was found by then, and says so.
func (w *Workspace) Patch(ctx context.Context, opt PatchOptions) (*Patch, error) {
	patch := &Patch{secrets: opt.Secrets}
	if err := os.Chmod(w.host, 0o700); err != nil { //nolint:gosec // It is a folder.
		return nil, err
	}
	top, err := os.OpenRoot(w.host)
	if err != nil {
		return nil, err
	}
	defer func() { _ = top.Close() }()

	search := ctx
	if deadline, ok := ctx.Deadline(); ok { // Leave time to write what is found.
		var cancel context.CancelFunc
		search, cancel = context.WithTimeout(ctx, time.Until(deadline)/4*3)
		defer cancel()
	}
	c := &comparison{Workspace: w, ctx: search, patch: patch, buffers: [2][]byte{make([]byte, 256<<10), make([]byte, 256<<10)}}
	at := place{scope: w.snapshot.scope}
	if repo := w.snapshot.top.repo; repo != nil {
		at.scope.index = handsIndex(top, repo)
	}
	if at.root, err = c.descend(top, w.snapshot.below); errors.Is(err, fs.ErrNotExist) {
		for _, child := range w.snapshot.folder.children {
			c.delete(child.name, child)
		}
	} else if err != nil {
		return nil, err
	} else {
		defer func() { _ = at.root.Close() }()
		c.folder(at, w.snapshot.folder)
	}
	if search.Err() != nil {
		patch.omit("...", errTooSlow)
	}
	r := &renderer{
		ctx: ctx, snapshot: w.snapshot, root: at.root, secrets: opt.Secrets,
		room: int(min(cmp.Or(opt.Limit, maxPatch), maxPatch)) - len(rawIntro), content: maxContent,
	}
	if at.root != nil && slices.ContainsFunc(c.changes, func(ch *change) bool { return filepath.Base(ch.path) == attributesName }) {
		r.changed = w.snapshot.attributes.inCopy(at.root)
	}
	c.fill(r)
	return patch, nil
}

// descend opens the folder below the top of a repository, and notes what the hand put beside the way.
func (c *comparison) descend(root *os.Root, below string) (*os.Root, error) {
	next, rest, ok := strings.Cut(below, "/")
	if !ok {
		return root.OpenRoot(".")
	}
	names, _ := list(root, 1)
	for _, name := range names {
		if name != next && name != ".git" {
			c.patch.omit(strings.Repeat("../", strings.Count(below, "/"))+name, errOutside)
		}
	}
	info, err := root.Lstat(next)
	if err != nil || !info.IsDir() {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	if root, err = enter(root, next, info.Mode()); err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return c.descend(root, rest)
}

// fill keeps the changes that fit. What does not is most often a build's output, so edits come
// first and new files last, and the small before the large. An earlier step's files come before the hand's.
func (c *comparison) fill(r *renderer) {
	rank := func(ch *change) int {
		switch {
		case ch.old == nil && c.earlier[ch.path] == nil:
			return 3
		case ch.old == nil:
			return 2
		case ch.deleted:
			return 1
		}
		return 0
	}
	p := c.patch
	for _, ch := range slices.SortedStableFunc(slices.Values(c.changes), func(a, b *change) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.size, b.size))
	}) {
		err := r.render(ch)
		if err != nil && c.fallBack(ch) {
			if r.render(ch) == nil {
				err = fmt.Errorf("%w; the earlier step's version is kept", err)
			} else {
				err = fmt.Errorf("%w; the earlier step's change is left out too", err)
			}
		}
		if err != nil {
			p.omit(ch.path, err)
		}
	}
	var raw, entries [][]byte
	for _, ch := range c.changes {
		if ch.entry != nil && ch.raw {
			raw, p.Raw = append(raw, ch.entry), append(p.Raw, ch.path)
		} else if ch.entry != nil {
			entries = append(entries, ch.entry)
		}
	}
	if p.Files = len(raw) + len(entries); len(raw) > 0 {
		entries = slices.Concat([][]byte{[]byte(rawIntro)}, raw, entries)
	}
	p.Data = bytes.Join(entries, nil)
}
