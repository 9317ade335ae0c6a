package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// Note says in one line of about a kilobyte at most what was left out. It is empty if nothing was.
func (p *Patch) Note() string {
	if p.Omitted == 0 {
		return ""
	}
	var named []string
	for _, o := range p.LeftOut[:min(len(p.LeftOut), 5)] {
		named = append(named, fmt.Sprintf("%s (%s)", text.Clip(text.Line(o.Path), 100), text.Clip(text.Line(o.Why), 100)))
	}
	if more := p.Omitted - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return PatchName + " leaves out " + strings.Join(named, ", ")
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
		room: int(min(cmp.Or(opt.Limit, maxPatch), maxPatch)), content: maxContent,
	}
	patch.fill(c.changes, r)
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
// first and new files last, and the small before the large.
func (p *Patch) fill(changes []*change, r *renderer) {
	rank := func(ch *change) int {
		switch {
		case ch.old == nil:
			return 2
		case ch.deleted:
			return 1
		}
		return 0
	}
	for _, ch := range slices.SortedStableFunc(slices.Values(changes), func(a, b *change) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.size, b.size))
	}) {
		var err error
		if ch.entry, err = r.render(ch); err != nil {
			p.omit(ch.path, err)
		}
	}
	var entries [][]byte
	for _, ch := range changes {
		if ch.entry != nil {
			entries = append(entries, ch.entry)
		}
	}
	p.Data, p.Files = bytes.Join(entries, nil), len(entries)
}
