package recovery

import (
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/fault"
)

// mendFiles brings the store's files into line with the chain that is kept, from those beside the copy.
func (r *recovery) mendFiles(kept candidate, result *Result) error {
	_, needs, err := blob.Survey(kept.reader(), 0)
	if err != nil {
		return err
	}
	seen := map[chain.Hash]bool{}
	for _, file := range needs.Evidence {
		if seen[file.SHA256] {
			continue
		}
		seen[file.SHA256] = true
		if err := r.mendFile(blob.Evidence, file.SHA256, result); fault.Is(err, fault.BadEvidence) {
			result.MissingEvidence = append(result.MissingEvidence, file.SHA256)
		} else if err != nil {
			return err
		}
	}
	if r.From == "" {
		return nil
	}
	for hash, wanted := range needs.Memories {
		if wanted {
			err = r.mendFile(blob.Memory, hash, result)
		} else {
			err = blob.Memory.In(r.dir).Remove(hash) // a backup may be from before its rejection
		}
		// No audit vouches for these texts, and a backup need not have them.
		if err != nil && !fault.Is(err, fault.BadEvidence) {
			return err
		}
	}
	return nil
}

// mendFile fails with [fault.BadEvidence] if neither the store nor the copy has the file as it was.
func (r *recovery) mendFile(shelf blob.Kind, hash chain.Hash, result *Result) error {
	own, err := shelf.In(r.dir).OpenHash(hash)
	if err == nil {
		return own.Close()
	}
	if r.From == "" || !fault.Is(err, fault.BadEvidence) {
		return err
	}
	copied, err := shelf.In(filepath.Dir(r.From)).OpenHash(hash)
	if err != nil {
		return err
	}
	defer copied.Close()
	result.FilesTaken++
	return shelf.In(r.dir).Restore(hash, copied)
}
