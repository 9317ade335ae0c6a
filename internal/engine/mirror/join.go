package mirror

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// Join starts a mirror in a folder that has a log's keys and no chain. It copies the commits that
// say which log it is; the first round fetches the rest, and checks it against the keys.
func Join(dir string, shared Shared) (err error) {
	lock, err := chain.Acquire(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	path := filepath.Join(dir, chain.ChainFile)
	if _, err = os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A store that has lost its chain may have had records that no database has.
	if lost := store.Missing(dir, err); !store.IsMirror(dir) && fault.Is(lost, fault.BadChain) {
		return lost
	}
	transaction, err := shared.Begin(0, false)
	if err != nil {
		return err
	}
	defer transaction.End()
	lines := transaction.State().Lines
	var start chain.Tip
	var carried blob.Refs // A log that follows another has files from its start.
	fold := chain.Fold[record.Body]{Decode: rules.Check, Apply: func(e *chain.Entry, body record.Body) error {
		if start.Records < 2 {
			carried.Note(body, func(int64) chain.Hash { return chain.Hash{} })
		}
		if e.Sig != nil && start.Records < 2 {
			start = e.Tip()
		}
		return nil
	}}
	if _, err := fold.Read(bytes.NewReader(lines)); err != nil {
		return blameShared(err)
	}
	if err := store.MarkMirror(dir); err != nil {
		return err
	}
	if err := store.PrepareDir(dir); err != nil {
		return err
	}
	transaction.End()
	if err := (&backend{shared, shared, dir}).syncBlobs(carried); err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(dir, chain.HeadFile), start.Head().Bytes(), 0o600); err != nil {
		return err
	}
	return durable.WriteFile(path, lines[:start.Size], 0o600)
}
