package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/evidence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// A Shelf is a folder of files that a store keeps by hash.
type Shelf string

// The shelves.
const (
	Evidence Shelf = "evidence"
	Memory   Shelf = "memory"  // the Librarian's texts, which auditors are not given
	Uploads  Shelf = "uploads" // a note for each tenant and file that came through a server
)

// In returns the shelf's folder in the store in dir.
func (s Shelf) In(dir string) evidence.Dir { return evidence.Dir(filepath.Join(dir, string(s))) }

// Files is a shelf of one store. A mirror's files are in the shared log too.
type Files struct {
	store *Store
	shelf Shelf
	local evidence.Dir
}

// Files returns one of the store's shelves.
func (s *Store) Files(shelf Shelf) Files {
	return Files{store: s, shelf: shelf, local: shelf.In(s.Dir)}
}

// Put keeps a file, and returns once a record may name it.
func (f Files) Put(r io.Reader) (record.File, error) {
	if err := f.store.checkWritable(); err != nil {
		return record.File{}, err
	}
	file, err := f.local.Put(r)
	if err != nil || f.store.shared == nil {
		return file, err
	}
	return file, f.Check(file)
}

// Check refuses a file that no record may name, because it is not there with its hash.
func (f Files) Check(file record.File) error {
	content, err := f.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	if f.store.shared == nil {
		return nil
	}
	// That it is here does not show that it was shared: its upload may have failed half way.
	return f.store.shared.PutFile(f.shelf, file.SHA256, content)
}

// Open returns a file, checked against its hash. A mirror fetches one that it lacks.
func (f Files) Open(file record.File) (*os.File, error) {
	content, err := f.local.Open(file)
	if f.store.shared == nil || !fault.Is(err, fault.BadEvidence) {
		return content, err
	}
	if err := f.fetch(file.SHA256); err != nil {
		return nil, err
	}
	return f.local.Open(file)
}

// OpenHash returns a file whose size no record gives. It fetches nothing, since outside the lock
// that could bring back a text just after its rejection had deleted it.
func (f Files) OpenHash(hash chain.Hash) (*os.File, error) { return f.local.OpenHash(hash) }

// Remove deletes a file, if it is there, for good.
func (f Files) Remove(hash chain.Hash) error {
	if f.store.shared != nil {
		if err := f.store.shared.DeleteFile(f.shelf, hash); err != nil {
			return err
		}
	}
	return f.local.Remove(hash)
}

// fetch copies a file from the shared log. One that is missing or changed there stays missing
// here, for whoever opens it or audits the mirror to report: it is no reason to stop the log.
func (f Files) fetch(hash chain.Hash) error {
	err := f.store.shared.GetFile(f.shelf, hash, func(r io.Reader) error { return f.local.Restore(hash, r) })
	if errors.Is(err, fs.ErrNotExist) || fault.Is(err, fault.BadEvidence) || fault.Is(err, fault.TooLarge) {
		return nil
	}
	return err
}

// Needs is what a stretch of the chain asks of the shelves.
type Needs struct {
	Evidence []record.File
	Memories map[chain.Hash]bool // false once it is rejected
}

// Note adds what one record asks. memory returns the hash of the text that a request was about.
func (n *Needs) Note(body record.Body, memory func(request int64) chain.Hash) {
	if n.Memories == nil {
		n.Memories = map[chain.Hash]bool{}
	}
	switch body := body.(type) {
	case record.Evidenced:
		n.Evidence = append(n.Evidence, body.Files()...)
	case *record.Remember:
		n.Memories[body.SHA256] = true
	case *record.Ruling:
		if !body.Approved {
			n.Memories[memory(body.Request)] = false
		}
	}
}

// Survey reads a sound chain, and returns where its first so many records end and what the rest need.
func Survey(r io.Reader, records int64) (end chain.Tip, rest Needs, err error) {
	memories := map[int64]chain.Hash{}
	fold := chain.Fold[record.Body]{Quick: true, Decode: rules.Decode, Apply: func(e *chain.Entry, body record.Body) error {
		if remember, ok := body.(*record.Remember); ok {
			memories[e.Seq] = remember.SHA256
		}
		if e.Seq < records {
			end = e.Tip()
		} else {
			rest.Note(body, func(request int64) chain.Hash { return memories[request] })
		}
		return nil
	}}
	_, err = fold.Read(r)
	return end, rest, err
}

// Size returns the bytes of evidence.
func (n *Needs) Size() (size int64) {
	for _, file := range n.Evidence {
		size += file.Size
	}
	return size
}

// stock fetches and deletes files, so that a mirror's shelves are as its next records need them.
func (s *Store) stock(needs Needs) error {
	files, memories := s.Files(Evidence), s.Files(Memory)
	for _, file := range needs.Evidence {
		if files.local.Check(file) == nil {
			continue
		}
		if err := files.fetch(file.SHA256); err != nil {
			return err
		}
	}
	for hash, kept := range needs.Memories {
		settle := memories.Remove
		if kept {
			settle = memories.fetch
		}
		if err := settle(hash); err != nil {
			return err
		}
	}
	return nil
}
