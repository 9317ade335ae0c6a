package ops

import (
	"context"
	"io"
	"slices"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/evidence"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

// PutEvidence keeps a file for a record to name. The hold is that of one of the directive's runs,
// or has no handle if the operator acts.
func (l *Local) PutEvidence(_ context.Context, hold api.Hold, r io.Reader) (record.File, error) {
	if l.store.Frozen() {
		return record.File{}, store.ErrFrozen
	}
	err := l.store.View(func(tx *store.Tx) error {
		_, err := findOwn(tx, hold)
		return err
	})
	if err != nil {
		return record.File{}, err
	}
	return evidence.In(l.store.Dir).Put(r)
}

// GetEvidence opens a file that one of a directive's records names, checked against its hash.
func (l *Local) GetEvidence(_ context.Context, target api.Target, file record.File) (io.ReadCloser, error) {
	if l.store.Frozen() {
		return nil, api.Errorf(api.NotFound, "the chain holds only the hash of this file, %s", file.SHA256).
			WithHint("The file is in the store's evidence folder, under that name.")
	}
	err := l.store.View(func(tx *store.Tx) error {
		it, err := find(tx, target)
		if err != nil {
			return err
		}
		for seq := range outbox.Records(tx, it.Seq, 0) {
			body, err := tx.Body(seq)
			if named, ok := body.(record.Evidenced); err != nil || ok && slices.Contains(named.Files(), file) {
				return err
			}
		}
		return api.Errorf(api.NotFound, "no record of directive %s names the file %s", it.ID, file.SHA256)
	})
	if err != nil {
		return nil, err
	}
	return evidence.In(l.store.Dir).Open(file)
}

func (l *Local) checkEvidence(file record.File) error { return evidence.In(l.store.Dir).Check(file) }
