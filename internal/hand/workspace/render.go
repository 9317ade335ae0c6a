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

// errConverted says that only a raw entry can hold a change.
var errConverted = errors.New("git converts it")

// A renderer turns changes into the entries of a patch, while it has room.
type renderer struct {
	ctx      context.Context
	snapshot *Snapshot
	root     *os.Root    // the folder in the copy
	changed  *attributes // those of the copy, if the hand changed any
	secrets  secret.Set
	room     int   // the bytes that the patch may still take
	content  int64 // the bytes of new content that may still be read
}

// A version is a file before or after its change.
type version struct {
	mode    gitpatch.Mode
	content *io.SectionReader
}

func (v version) isFile() bool { return v.mode == gitpatch.Regular || v.mode == gitpatch.Executable }

func holdsSecret(name string) error { return errors.New("it holds the secret " + name) }

// render gives a change its part of the patch, or says why it is left out.
func (r *renderer) render(ch *change) (err error) {
	path := r.snapshot.prefix + ch.path
	before := version{gitpatch.Absent, inMemory(nil)}
	after := before
	if ch.old != nil {
		before = version{gitpatch.ModeOf(ch.old.mode), r.snapshot.archive.content(ch.old)}
	}
	if !ch.deleted {
		after.mode = gitpatch.ModeOf(ch.mode)
	}
	switch name := r.secrets.Find(path); {
	case r.ctx.Err() != nil:
		return errTooSlow
	case name != "":
		return holdsSecret(name)
	case !gitpatch.ValidPath(path, before.mode) || !gitpatch.ValidPath(path, after.mode):
		return errRefused
	case slices.ContainsFunc(ch.needs, func(deletion *change) bool { return deletion.entry == nil }):
		return errInTheWay
	case !ch.onlyMode && (ch.size > min(maxPatch, r.content) || 2*len(path) > r.room):
		return errTooLarge
	case ch.kept != nil:
		r.content -= ch.size
		after.content = r.snapshot.archive.content(ch.kept)
	case !ch.onlyMode && !ch.deleted:
		r.content -= ch.size
		var done func()
		if after.content, done, err = openContent(r.root, ch.path, ch.mode); err != nil {
			return err
		}
		defer done()
		after.content = io.NewSectionReader(after.content, 0, ch.size)
	}

	var entry []byte
	f := r.snapshot.formOf(ch.path)
	if ch.raw = r.needsRaw(ch, f); !ch.raw {
		entry, err = r.entries(f, ch, before, after)
	}
	if ch.raw = ch.raw || errors.Is(err, errConverted); ch.raw {
		entry, err = r.entries(rawForm(ch.path), ch, before, after)
		entry = markRaw(entry)
	}
	if errors.Is(err, gitpatch.ErrTooLarge) || len(entry) > r.room {
		err = errTooLarge
	}
	if err == nil && len(entry) > 0 {
		r.room, ch.entry = r.room-len(entry), entry
	}
	return err
}

// needsRaw reports whether a change must follow a raw one, or has attributes that the patch itself
// changes. Git may then write the file by the old ones, or by the new.
func (r *renderer) needsRaw(ch *change, f form) bool {
	if r.changed != nil && !ch.deleted && ch.mode.IsRegular() {
		if now := r.changed.conversion(ch.path); now != f.Conversion && (now.Rewrites() || f.Rewrites()) {
			return true
		}
	}
	return slices.ContainsFunc(ch.needs, func(deletion *change) bool { return deletion.raw })
}

func (r *renderer) entries(f form, ch *change, before, after version) ([]byte, error) {
	switch absent := (version{gitpatch.Absent, inMemory(nil)}); {
	case ch.onlyMode && f.Rewrites(): // Git rewrites the file even then.
		return nil, errConverted
	case ch.onlyMode:
		return gitpatch.Header{Path: f.path, Old: gitpatch.State{Mode: before.mode}, New: gitpatch.State{Mode: after.mode}}.Bytes(), nil
	case ch.old != nil && !ch.deleted && ch.old.mode.Type() != ch.mode.Type():
		deletion, errDeletion := r.entry(f, before, absent)
		creation, errCreation := r.entry(f, absent, after)
		return append(deletion, creation...), errors.Join(errDeletion, errCreation)
	}
	return r.entry(f, before, after)
}

// entry prefers hunks. A binary entry is smaller, and shows nothing of old lines, which may hold a secret.
func (r *renderer) entry(f form, before, after version) ([]byte, error) {
	before, errOld := f.clean(before)
	after, errNew := f.clean(after)
	if err := errors.Join(errOld, errNew); err != nil {
		return nil, err
	}
	header := gitpatch.Header{Path: f.path}
	header.Old, errOld = f.state(before)
	header.New, errNew = f.state(after)
	if err := errors.Join(errOld, errNew); err != nil || header.Old == header.New {
		return nil, err
	} else if header.Old.ID == header.New.ID {
		return gitpatch.Header{Path: f.path, Old: gitpatch.State{Mode: before.mode}, New: gitpatch.State{Mode: after.mode}}.Bytes(), nil
	}
	_, refusal := io.Copy(io.Discard, r.secrets.Refusing(io.NewSectionReader(after.content, 0, after.content.Size()), holdsSecret))
	if refusal != nil && r.withoutSecrets(before, after) == nil {
		return nil, refusal
	}
	if entry, err := r.hunks(header, before, after); entry != nil || err != nil {
		return entry, err
	}

	// Git keeps a file's CRLF only for hunks that show one.
	stored, err := f.cleanLineEnds(before)
	if err == nil && stored != before {
		header.Old, err = f.state(stored)
	}
	switch {
	case err != nil:
		return nil, err
	case header.Old.ID == header.New.ID: // Only the ends of its lines changed.
		return nil, errConverted
	case refusal == nil:
		return header.Binary(io.NewSectionReader(after.content, 0, after.content.Size()), after.content.Size(), r.room)
	}
	if delta := r.withoutSecrets(stored, after); delta != nil {
		return header.Delta(delta, int(stored.content.Size()), r.room)
	} else if stored != before {
		return nil, errConverted
	}
	return nil, refusal
}

// hunks returns nil if they do not suit the change.
func (r *renderer) hunks(header gitpatch.Header, before, after version) ([]byte, error) {
	if max(before.content.Size(), after.content.Size()) > maxText {
		return nil, nil
	}
	oldText, errOld := readAll(before.content)
	newText, errNew := readAll(after.content)
	if err := errors.Join(errOld, errNew); err != nil || bytes.IndexByte(oldText, 0) >= 0 || bytes.IndexByte(newText, 0) >= 0 {
		return nil, err
	}
	if entry := header.Text(oldText, newText); len(entry) <= r.room && r.secrets.Find(string(entry)) == "" {
		return entry, nil
	}
	return nil, nil
}

// withoutSecrets returns a file's new content as a delta that takes each secret from the old content, and
// so holds none. It returns nil if the old content lacks one.
func (r *renderer) withoutSecrets(before, after version) *gitpatch.Delta {
	if !before.isFile() || max(before.content.Size(), after.content.Size()) > maxInMemory {
		return nil
	}
	oldText, errOld := readAll(before.content)
	newText, errNew := readAll(after.content)
	if errOld != nil || errNew != nil {
		return nil
	}
	delta, offsets := new(gitpatch.Delta), map[string]int{}
	r.secrets.Split(newText, func(run []byte, isSecret bool) {
		if delta == nil {
			return
		} else if !isSecret {
			delta.Insert(run)
			return
		}
		offset, known := offsets[string(run)]
		if !known {
			offset = bytes.Index(oldText, run)
			offsets[string(run)] = offset
		}
		if offset < 0 || r.ctx.Err() != nil {
			delta = nil
			return
		}
		delta.Copy(offset, len(run))
	})
	return delta
}
