package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// MirrorFile marks a store as the mirror of a shared log. A local commit would part the two.
const MirrorFile = "mirror"

// FetchAgain is the remedy for a damaged mirror.
const FetchAgain = "To fetch a mirror again, move its chain.jsonl away and start `irind serve --postgres`. Changes go through --server URL."

// IsMirror reports whether the store in dir is marked as a mirror.
func IsMirror(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, MirrorFile))
	return err == nil
}

// MarkMirror makes the store in dir, whose lock the caller holds, a mirror.
func MarkMirror(dir string) error {
	const note = "This store mirrors a chain in PostgreSQL. Only `irind serve --postgres` writes to it.\n"
	return durable.WriteFile(filepath.Join(dir, MirrorFile), []byte(note), 0o600)
}

// ErrMirror refuses a local change to the mirror in dir.
func ErrMirror(dir string) *fault.Error {
	return fault.Errorf(fault.Usage, "the store in %s is a mirror of a chain in PostgreSQL, and can only be read here", dir).
		WithHint("Send the change to one of its servers, with --server URL and a token in IRIN_TOKEN.")
}

// BlameMirror gives a fault in a mirror's own files its remedy, which is not that of other stores.
func BlameMirror(err error) error {
	if _, bad := errors.AsType[*chain.Error](err); !bad {
		return err
	}
	return fault.Errorf(fault.BadChain, "%v", err).WithHint("Check that keys/ is the log's. " + FetchAgain)
}

func (s *Store) checkWritable() error {
	if s.shared == nil && IsMirror(s.Dir) {
		return ErrMirror(s.Dir)
	}
	return nil
}

// Join starts a mirror in a folder that has a log's keys and no chain. It copies the commits that
// say which log it is; the first round fetches the rest, and holds it against the keys.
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
	if lost := Missing(dir, err); !IsMirror(dir) && fault.Is(lost, fault.BadChain) {
		return lost
	}
	turn, err := shared.Begin(0, false)
	if err != nil {
		return err
	}
	defer turn.End()
	lines := turn.News().Lines
	var start chain.Tip
	fold := chain.Fold[record.Body]{Decode: rules.Check, Apply: func(e *chain.Entry, _ record.Body) error {
		if e.Sig != nil && start.Records < 2 {
			start = e.Tip()
		}
		return nil
	}}
	if _, err := fold.Read(bytes.NewReader(lines)); err != nil {
		return blameShared(err)
	}
	if err := MarkMirror(dir); err != nil {
		return err
	}
	if err := Furnish(dir); err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(dir, chain.HeadFile), start.Head().Bytes(), 0o600); err != nil {
		return err
	}
	return durable.WriteFile(path, lines[:start.Size], 0o600)
}
