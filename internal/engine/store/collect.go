package store

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// collectGrace is far more than any writer takes between storing a file and naming it, unless it has an open run.
const collectGrace = time.Hour

// collectStep is how many files one holding of the lock decides on.
const collectStep = 2000

// Collected says what a collection deleted, and what it had to leave.
type Collected struct {
	Files, Bytes int64
	Waiting      int64 // files that no record names yet, and that are too new to be sure of
}

// A Collector is a [Backend] that keeps blobs elsewhere than in the store's folder.
type Collector interface {
	// ListBlobs returns up to limit blobs in the order of their hashes, from the first that is above after, if any.
	ListBlobs(kind blob.Kind, after []byte, limit int) ([]record.File, error)
	// CollectBlob deletes a blob that an earlier call found to be garbage, at least age ago, unless it has been
	// stored or checked since. A dry run changes nothing.
	CollectBlob(kind blob.Kind, hash chain.Hash, age time.Duration, dryRun bool) (deleted bool, err error)
}

type collection struct {
	*Store
	Collected
	dryRun   bool
	age      time.Duration       // that a file must have
	cutoff   time.Time           // which is that long before the start
	setAside map[chain.Hash]bool // the hashes in the lines that torn/ keeps
}

// Collect deletes the files that no record names or is about to name, and those that killed writers left.
// It runs beside writers. With dryRun it only counts.
func (s *Store) Collect(dryRun bool) (Collected, error) {
	c := &collection{Store: s, dryRun: dryRun, setAside: map[chain.Hash]bool{}}
	if err := cmp.Or(s.backup, s.backend.CheckWritable()); err != nil && !dryRun {
		return c.Collected, err
	}
	err := s.View(func(tx *Tx) error {
		// An open run may name anything that it has sent since its claim.
		var longest int64
		for it := range outbox.Claimed(tx, tx.Now) {
			longest = max(longest, tx.Now-it.Run.OpenedAt)
		}
		c.age = collectGrace + clock.Millis(longest)
		c.cutoff = time.Now().Add(-c.age)
		return nil
	})
	for _, step := range []func() error{c.readSetAside, c.temporary, c.live, c.blobs} {
		if err == nil {
			err = step()
		}
	}
	return c.Collected, err
}

// readSetAside spares the files of records that were lost, which may be all that is left of their work.
func (c *collection) readSetAside() error {
	dir := string(blob.Torn.In(c.Dir))
	return durable.EachName(dir, func(name string) error {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return durable.UnlessMissing(err)
		}
		defer file.Close()
		return blob.EachMention(bufio.NewReader(file), func(hash chain.Hash) { c.setAside[hash] = true })
	})
}

func (c *collection) temporary() error {
	dirs := []string{c.Dir, keyring.Dir(c.Dir), keyring.RetiredDir(c.Dir)}
	for _, kind := range []blob.Kind{blob.Evidence, blob.Memory, blob.Uploads, blob.Torn} {
		dirs = append(dirs, string(kind.In(c.Dir)))
	}
	for _, dir := range dirs {
		err := durable.EachName(dir, func(name string) error {
			if path := filepath.Join(dir, name); durable.IsTemporary(name) && durable.Abandoned(path) {
				return c.remove(path, time.Now().Add(time.Hour))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// live deletes the output that has become evidence, and in time that of runs which the chain does not have.
func (c *collection) live() error {
	dir := filepath.Join(c.Dir, LiveDir)
	return c.View(func(tx *Tx) error {
		return durable.EachName(dir, func(name string) error {
			switch _, run := tx.LiveRun(name); {
			case run.OutputSeq != 0:
				return c.remove(filepath.Join(dir, name), time.Now().Add(time.Hour))
			case run.Attempt == 0:
				return c.remove(filepath.Join(dir, name), c.cutoff)
			}
			return nil
		})
	})
}

func (c *collection) blobs() error {
	for _, kind := range []blob.Kind{blob.Evidence, blob.Memory, blob.Uploads} {
		if err := c.local(kind); err != nil {
			return err
		}
		if shared, ok := c.backend.(Collector); ok {
			if err := c.shared(shared, kind); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collection) local(kind blob.Kind) error {
	dir := kind.In(c.Dir)
	var batch []record.File
	decide := func() error {
		defer func() { batch = nil; time.Sleep(RoundPause) }()
		return c.View(func(tx *Tx) (err error) {
			for _, file := range c.garbage(tx, kind, batch) {
				err = cmp.Or(err, c.remove(dir.Path(file), c.cutoff))
			}
			return err
		})
	}
	err := durable.EachName(string(dir), func(name string) error {
		var file record.File
		if file.SHA256.UnmarshalText([]byte(name)) == nil { // Any other file is not irin's.
			batch = append(batch, file)
		}
		if len(batch) < collectStep {
			return nil
		}
		return decide()
	})
	return cmp.Or(err, decide())
}

func (c *collection) shared(from Collector, kind blob.Kind) error {
	for after := []byte(nil); ; {
		batch, err := from.ListBlobs(kind, after, collectStep)
		if err != nil || len(batch) == 0 {
			return err
		}
		after = batch[len(batch)-1].SHA256[:]
		var garbage []record.File
		if err := c.View(func(tx *Tx) error { garbage = c.garbage(tx, kind, batch); return nil }); err != nil {
			return err
		}
		for _, file := range garbage {
			deleted, err := from.CollectBlob(kind, file.SHA256, c.age, c.dryRun)
			if err != nil {
				return err
			}
			c.count(deleted, file.Size)
		}
	}
}

// garbage returns those of the files that the chain does not keep. It keeps no note of an upload.
func (c *collection) garbage(tx *Tx, kind blob.Kind, files []record.File) []record.File {
	return slices.DeleteFunc(slices.Clone(files), func(file record.File) bool {
		if known, ok := evidence.Find(tx, file.SHA256); ok && kind == blob.Evidence {
			return known.Dropped() == nil
		}
		if kept, ok := docs.KeepsText(tx, file.SHA256); ok && kind == blob.Memory {
			return kept
		}
		return c.setAside[file.SHA256]
	})
}

func (c *collection) remove(path string, before time.Time) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return durable.UnlessMissing(err)
	}
	old := info.ModTime().Before(before)
	if old && !c.dryRun {
		if old, err = durable.RemoveOlder(path, before); err != nil {
			return err
		}
	}
	c.count(old, info.Size())
	return nil
}

func (c *collection) count(deleted bool, size int64) {
	if deleted {
		c.Files, c.Bytes = c.Files+1, c.Bytes+size
	} else {
		c.Waiting++
	}
}
