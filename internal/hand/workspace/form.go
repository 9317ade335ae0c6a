package workspace

import (
	"bytes"
	"crypto"
	"io"

	"github.com/irin/irin/internal/hand/git/gitattr"
	"github.com/irin/irin/internal/hand/git/gitpatch"
)

// A form is how an entry of a patch names a file and its content.
type form struct {
	path string
	hash crypto.Hash
	gitattr.Conversion
}

// formOf returns the form that `git apply` expects for a path from the folder.
func (s *Snapshot) formOf(path string) form {
	return form{s.prefix + path, s.hash, s.attributes.conversion(path)}
}

func rawForm(path string) form { return form{path: path, hash: rawHash} }

func (f form) state(v version) (state gitpatch.State, err error) {
	if state.Mode = v.mode; v.mode != gitpatch.Absent {
		state.ID, err = gitpatch.ID(f.hash, v.content)
	}
	return state, err
}

// clean returns a file as git reads it for hunks, or errConverted.
func (f form) clean(v version) (version, error) {
	if !v.isFile() || !f.Rewrites() {
		return v, nil
	}
	if v.content.Size() > maxInMemory {
		return v, errConverted
	}
	content, err := readAll(v.content)
	if err != nil {
		return v, err
	}
	clean, ok := f.Clean(content)
	if !ok || len(clean) > maxInMemory {
		return v, errConverted
	}
	return version{v.mode, inMemory(clean)}, nil
}

// cleanLineEnds returns a clean file as git reads it for a binary entry, or errConverted.
func (f form) cleanLineEnds(v version) (version, error) {
	if !v.isFile() {
		return v, nil
	}
	if may, err := f.mayLoseCRs(v.content); err != nil || !may {
		return v, err
	}
	if v.content.Size() > maxInMemory {
		return v, errConverted
	}
	content, err := readAll(v.content)
	return version{v.mode, inMemory(f.CleanLineEnds(content))}, err
}

func (f form) mayLoseCRs(content *io.SectionReader) (bool, error) {
	piece := make([]byte, min(content.Size(), 256<<10))
	for at := int64(0); at < content.Size(); at += int64(len(piece)) {
		piece = piece[:min(int64(len(piece)), content.Size()-at)]
		if _, err := content.ReadAt(piece, at); err != nil || !f.MayChangeLineEnds(piece) {
			return false, err
		}
		if bytes.IndexByte(piece, '\r') >= 0 {
			return true, nil
		}
	}
	return false, nil
}
