package store

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Backend is where a store's commits and blobs go. By default that is the store's own folder.
// Package mirror has the other form: a log that several servers share, of which the folder is a copy.
type Backend interface {
	// CheckWritable refuses changes to a store that this backend must not change.
	CheckWritable() error
	// Begin starts a round. It copies other servers' commits to the local log and tables. With write,
	// it keeps other servers from committing until the session ends.
	Begin(local Local, write bool) (Session, error)
	// Fatal is given the error of a round. If the store must never run another, it returns the reason.
	Fatal(error) error
	// Blobs returns the blobs of one kind.
	Blobs(blob.Kind) blob.Store
	// TryLock takes a named lock over all other servers, or fails with [ErrTaken].
	TryLock(name string) (unlock func(), err error)
}

// Local is a store's own log, locked, with tables that are up to date with it.
type Local struct {
	Log      *chain.Log
	Index    *index.Index
	Tip      chain.Tip
	ReadOnly error // why the folder cannot be written, or nil
	Rebuilt  bool  // the index was just rebuilt, so a record that breaks the rules is not its fault
}

// A Session is one round's use of a [Backend].
type Session interface {
	// Tip returns the end of the local log after Begin, and whether that is the end of the whole log.
	// If it is not, the round must start again.
	Tip() (tip chain.Tip, current bool)
	// Now returns the time by the clock that all writers of the log share.
	Now() time.Time
	// Commit makes a sealed commit durable.
	Commit(c *chain.Commit) error
	// End lets other servers commit. It may be called again.
	End()
}

// Blobs returns the store's blobs of one kind.
func (s *Store) Blobs(kind blob.Kind) blob.Store { return s.backend.Blobs(kind) }

// folder is the [Backend] of a store that is on one machine.
type folder string

func (f folder) CheckWritable() error {
	if IsMirror(string(f)) {
		return ErrMirror(string(f))
	}
	if IsClosed(string(f)) {
		return errClosed(string(f))
	}
	return nil
}

func (folder) Begin(local Local, _ bool) (Session, error) { return folderSession{local}, nil }
func (folder) Fatal(error) error                          { return nil }
func (folder) TryLock(string) (func(), error)             { return func() {}, nil }
func (f folder) Blobs(kind blob.Kind) blob.Store          { return folderBlobs{kind.In(string(f)), f} }

type folderSession struct{ local Local }

func (s folderSession) Tip() (chain.Tip, bool) { return s.local.Tip, true }
func (folderSession) Now() time.Time           { return time.Now() }
func (folderSession) End()                     {}
func (s folderSession) Commit(c *chain.Commit) error {
	return s.local.Log.Append(c, nil) // it needs no key, being sealed
}

type folderBlobs struct {
	blob.Dir
	folder folder
}

func (b folderBlobs) Put(r io.Reader) (record.File, error) {
	if err := b.folder.CheckWritable(); err != nil {
		return record.File{}, err
	}
	if IsBackup(string(b.folder)) {
		return record.File{}, ErrBackup(string(b.folder))
	}
	return b.Dir.Put(r)
}

// MirrorFile marks a store as the mirror of a shared log. A local commit there would fork the chain.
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
