package mirror

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// blobs is a [blob.Store] in a shared log, with a local copy.
type blobs struct {
	shared Shared
	kind   blob.Kind
	local  blob.Dir
}

func (b *backend) blobs(kind blob.Kind) blobs { return blobs{b.shared, kind, kind.In(b.dir)} }

func (b blobs) Put(r io.Reader) (record.File, error) {
	file, err := b.local.Put(r)
	if err != nil {
		return file, err
	}
	return file, b.Check(file)
}

// Check also uploads the blob. A local copy does not prove that an earlier upload finished.
func (b blobs) Check(file record.File) error {
	content, err := b.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return b.shared.PutBlob(b.kind, file.SHA256, content)
}

func (b blobs) Open(file record.File) (*os.File, error) {
	if content, err := b.local.Open(file); !fault.Is(err, fault.BadEvidence) {
		return content, err
	}
	if err := b.fetch(file.SHA256); err != nil {
		return nil, err
	}
	return b.local.Open(file)
}

// OpenHash fetches nothing. It runs outside the lock, where a fetch could bring back a memory that
// was rejected and deleted a moment before.
func (b blobs) OpenHash(hash chain.Hash) (*os.File, error) { return b.local.OpenHash(hash) }

// fetch copies a blob from the shared log. One that is missing or changed there is no reason to stop
// the log. It stays missing here, and whoever opens it or audits the mirror is told.
func (b blobs) fetch(hash chain.Hash) error {
	err := b.shared.GetBlob(b.kind, hash, func(r io.Reader) error { return b.local.Restore(hash, r) })
	if errors.Is(err, fs.ErrNotExist) || fault.Is(err, fault.BadEvidence) || fault.Is(err, fault.TooLarge) {
		return nil
	}
	return err
}

// syncBlobs fetches the blobs that some records name. The store deletes those that they give up.
func (b *backend) syncBlobs(refs blob.Refs) error {
	evidence, memories := b.blobs(blob.Evidence), b.blobs(blob.Memory)
	for _, file := range refs.Kept() {
		if evidence.local.Check(file) == nil {
			continue
		}
		if err := evidence.fetch(file.SHA256); err != nil {
			return err
		}
	}
	for hash, kept := range refs.Memories {
		if !kept {
			continue
		}
		if err := memories.fetch(hash); err != nil {
			return err
		}
	}
	return nil
}
