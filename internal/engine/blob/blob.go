// Package blob keeps the files that are too large or too private for the chain, each under its
// SHA-256. A record names a blob by that hash, and every read checks it.
//
// [Store] is the interface and [Dir] its local form. Package mirror has the form for a shared log.
package blob

import (
	"io"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// A Kind is a class of blobs, and the name of their folder in a store.
type Kind string

// The kinds.
const (
	Evidence Kind = "evidence"
	Memory   Kind = "memory"      // the Librarian's texts, which auditors are not given
	Uploads  Kind = "uploads"     // a note for each tenant and file that came through a server
	Torn     Kind = chain.TornDir // what a crash or a recovery set aside, which only this machine has
)

// In returns the folder of this kind in the store in dir.
func (k Kind) In(dir string) Dir { return Dir(filepath.Join(dir, string(k))) }

// A Store holds the blobs of one kind.
type Store interface {
	// Put stores a blob, and returns once it is durable, so that a record may name it.
	Put(io.Reader) (record.File, error)
	// Check returns nil if a record may name the blob: it is durable and has its hash.
	Check(record.File) error
	// Open returns a blob, checked against its hash.
	Open(record.File) (*os.File, error)
	// OpenHash is Open for a blob whose size no record gives. It looks only on this machine.
	OpenHash(chain.Hash) (*os.File, error)
}

// Refs lists the blobs that a part of the chain refers to.
type Refs struct {
	Evidence []record.File
	Memories map[chain.Hash]bool // false if the text was rejected, and so must be deleted
	Dropped  map[chain.Hash]bool // the evidence that is dropped at the end of that part
}

// Note adds the blobs of one record. memory returns the hash of the text that a request was about.
func (r *Refs) Note(body record.Body, memory func(request int64) chain.Hash) {
	if r.Memories == nil {
		r.Memories, r.Dropped = map[chain.Hash]bool{}, map[chain.Hash]bool{}
	}
	switch body := body.(type) {
	case *record.Drop:
		r.Dropped[body.SHA256] = true
	case *record.Restore:
		delete(r.Dropped, body.SHA256)
		r.Evidence = append(r.Evidence, body.File)
	case record.Evidenced:
		r.Evidence = append(r.Evidence, body.Files()...)
	case *record.Remember:
		r.Memories[body.SHA256] = true
	case *record.CarriedMemory:
		r.Memories[body.SHA256] = true
	case *record.Ruling:
		if !body.Approved {
			r.Memories[memory(body.Request)] = false
		}
	}
}

// Survey reads a valid chain. It returns the tip after the given number of records, and the blobs
// that the later records refer to, with the drops of the whole chain.
func Survey(r io.Reader, records int64) (end chain.Tip, rest Refs, err error) {
	memories := map[int64]chain.Hash{}
	fold := chain.Fold[record.Body]{Quick: true, Decode: rules.Decode, Apply: func(e *chain.Entry, body record.Body) error {
		switch body := body.(type) {
		case *record.Remember:
			memories[e.Seq] = body.SHA256
		case *record.CarriedMemory:
			memories[e.Seq] = body.SHA256
		}
		rest.Note(body, func(request int64) chain.Hash { return memories[request] })
		if e.Seq < records {
			end, rest.Evidence = e.Tip(), rest.Evidence[:0]
			clear(rest.Memories)
		}
		return nil
	}}
	_, err = fold.Read(r)
	return end, rest, err
}

// Kept returns the evidence that is not dropped, each file once.
func (r *Refs) Kept() (files []record.File) {
	seen := map[chain.Hash]bool{}
	for _, file := range r.Evidence {
		if !seen[file.SHA256] && !r.Dropped[file.SHA256] {
			files, seen[file.SHA256] = append(files, file), true
		}
	}
	return files
}

// GivenUp returns the evidence that is dropped, and the memories that are rejected.
func (r *Refs) GivenUp() map[Kind][]chain.Hash {
	all := map[Kind][]chain.Hash{}
	for hash := range r.Dropped {
		all[Evidence] = append(all[Evidence], hash)
	}
	for hash, kept := range r.Memories {
		if !kept {
			all[Memory] = append(all[Memory], hash)
		}
	}
	return all
}

// Size returns the bytes of evidence.
func (r *Refs) Size() (size int64) {
	for _, file := range r.Evidence {
		size += file.Size
	}
	return size
}
