package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/git/gitpatch"
)

// A renderer turns changes into the entries of a patch, while it has room.
type renderer struct {
	ctx      context.Context
	snapshot *Snapshot
	root     *os.Root // the folder in the copy
	secrets  secret.Set
	room     int   // the bytes that the patch may still take
	content  int64 // the bytes of new content that may still be read
}

// A version is a file before or after its change.
type version struct {
	mode    gitpatch.Mode
	content *io.SectionReader
}

func holdsSecret(name string) error { return errors.New("it holds the secret " + name) }

// render returns a change's part of the patch, or why it is left out.
func (r *renderer) render(ch *change) (entry []byte, err error) {
	path := r.snapshot.prefix + ch.path
	absent := version{gitpatch.Absent, inMemory(nil)}
	before, after := absent, absent
	if ch.old != nil {
		before = version{gitpatch.ModeOf(ch.old.mode), r.snapshot.archive.content(ch.old)}
	}
	if !ch.deleted {
		after.mode = gitpatch.ModeOf(ch.mode)
	}
	switch name := r.secrets.Find(path); {
	case r.ctx.Err() != nil:
		return nil, errTooSlow
	case name != "":
		return nil, holdsSecret(name)
	case !gitpatch.ValidPath(path, before.mode) || !gitpatch.ValidPath(path, after.mode):
		return nil, errRefused
	case slices.ContainsFunc(ch.needs, func(deletion *change) bool { return deletion.entry == nil }):
		return nil, errInTheWay
	case !ch.onlyMode && (ch.size > min(maxPatch, r.content) || 2*len(path) > r.room):
		return nil, errTooLarge
	case !ch.onlyMode && !ch.deleted:
		r.content -= ch.size
		var done func()
		if after.content, done, err = openContent(r.root, ch.path, ch.mode); err != nil {
			return nil, err
		}
		defer done()
		after.content = io.NewSectionReader(after.content, 0, ch.size)
	}

	switch {
	case ch.onlyMode:
		entry = gitpatch.Header{Path: path, Old: gitpatch.State{Mode: before.mode}, New: gitpatch.State{Mode: after.mode}}.Bytes()
	case ch.old != nil && !ch.deleted && ch.old.mode.Type() != ch.mode.Type():
		deletion, errDeletion := r.entry(path, before, absent)
		creation, errCreation := r.entry(path, absent, after)
		entry, err = append(deletion, creation...), errors.Join(errDeletion, errCreation) //nolint:gocritic // Neither is used again.
	default:
		entry, err = r.entry(path, before, after)
	}
	if errors.Is(err, gitpatch.ErrTooLarge) || len(entry) > r.room {
		err = errTooLarge
	}
	if err != nil {
		return nil, err
	}
	r.room -= len(entry)
	return entry, nil
}

// entry prefers hunks. A binary entry is smaller, and shows nothing of old lines, which may hold a secret.
func (r *renderer) entry(path string, before, after version) ([]byte, error) {
	oldState, errOld := r.state(before)
	newState, errNew := r.state(after)
	if err := errors.Join(errOld, errNew); err != nil {
		return nil, err
	}
	header := gitpatch.Header{Path: path, Old: oldState, New: newState}
	if _, err := io.Copy(io.Discard, r.secrets.Refusing(io.NewSectionReader(after.content, 0, after.content.Size()), holdsSecret)); err != nil {
		return nil, err
	}
	if max(before.content.Size(), after.content.Size()) <= maxText {
		oldText, errOld := readAll(before.content)
		newText, errNew := readAll(after.content)
		if err := errors.Join(errOld, errNew); err != nil {
			return nil, err
		}
		if bytes.IndexByte(oldText, 0) < 0 && bytes.IndexByte(newText, 0) < 0 {
			if entry := header.Text(oldText, newText); len(entry) <= r.room && r.secrets.Find(string(entry)) == "" {
				return entry, nil
			}
		}
	}
	return header.Binary(after.content, after.content.Size(), r.room)
}

func (r *renderer) state(v version) (state gitpatch.State, err error) {
	if state.Mode = v.mode; v.mode != gitpatch.Absent {
		state.ID, err = gitpatch.ID(r.snapshot.hash, v.content)
	}
	return state, err
}
