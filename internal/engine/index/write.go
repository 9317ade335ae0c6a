package index

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/irin/irin/internal/base/durable"
)

const (
	// fill is how full bbolt leaves a page when it splits it. Most tables grow at one end.
	fill = 0.9

	// stepBlocks is how many blocks one transaction rewrites, in a file whose writes need not be atomic. bbolt holds
	// each page that a transaction touches in memory.
	stepBlocks = 1000
)

// write commits the drafts, and opens the file again for reading.
func (f *file) write() error {
	if err := f.prepare(); err != nil {
		return err
	}
	blocks, existed, size := f.drafts.inOrder(), f.tree != nil, 0
	if existed {
		f.checkPaths(blocks)
		size = int(f.tree.count * pageSize)
	}
	f.disconnect()
	generation := newGeneration()
	return f.reopen(existed, generation, f.commit(blocks, mapSize(size, blocks), generation))
}

func newGeneration() uint64 { return rand.Uint64() } //nolint:gosec // It need only differ from the others.

// reopen ends the write of a generation, whose outcome was err.
func (f *file) reopen(existed bool, generation uint64, err error) error {
	switch {
	case err == nil || existed:
		// A write whose last flush failed shows all the same. Its drafts would no longer fit the file's blocks.
		if f.open(); f.generation == generation {
			f.setDrafts(drafts{})
		}
	// The drafts are kept as if there were no file, so a first write that failed must not leave one.
	case f.scratch != nil:
		_, f.scratch = f.scratch.Close(), nil
	default:
		if removeErr := os.RemoveAll(f.path); removeErr != nil {
			Damaged(removeErr)
		}
	}
	if err == nil && f.scratch == nil {
		f.stamp.markWritten(f.path, f.generation)
	}
	return err
}

// checkPaths checks the pages that bbolt is about to rewrite, because damage would no longer show afterwards.
func (f *file) checkPaths(blocks []block) {
	defer recoverDamage(debug.SetPanicOnFault(true))
	var until []byte // keys before this one are on the leaf that was just checked
	c, checked := cursor{tree: f.tree}, map[uint64]bool{}
	for _, b := range blocks {
		if bytes.Compare(b.key, until) < 0 {
			continue
		}
		c.floor(b.key)
		c.checkAround(checked)
		if c.last().at = c.last().page.count() - 1; string(c.last().page.key(c.last().at)) != lastKey {
			c.next()
		}
		until = checkBlock(c.entry()).key
	}
}

// mapSize estimates the size of a file after the changes, which is how much bbolt is told to map. With less,
// growing the map would copy every page that is being written. More might exceed a limit on address space.
func mapSize(size int, blocks []block) int {
	added := 0
	for _, b := range blocks {
		added += elementSize + len(b.key) + len(b.entries) + checksumSize
	}
	rewritten := min(size, len(blocks)*int(pageSize))
	return size + rewritten + 2*added
}

// prepare readies the file that a write goes to: the store's own, or else a temporary copy.
func (f *file) prepare() error {
	if f.stamp != nil && f.stamp.readOnly == nil {
		return f.stamp.markWriting()
	}
	if f.scratch != nil {
		return nil
	}
	scratch, err := durable.Nameless()
	if err != nil {
		return err
	}
	if f.tree != nil {
		if _, err := io.Copy(scratch, io.NewSectionReader(f.tree.file, 0, int64(f.tree.count*pageSize))); err != nil {
			return errors.Join(err, scratch.Close())
		}
	}
	f.scratch, f.private = scratch, true
	return nil
}

func (f *file) commit(blocks []block, mapSize int, generation uint64) (err error) {
	defer recoverDamage(debug.SetPanicOnFault(true))
	db, err := bolt.Open(f.path, 0o600, &bolt.Options{
		OpenFile: f.descriptor, NoStatistics: true, InitialMmapSize: mapSize,
		NoGrowSync: f.scratch != nil, NoSync: f.scratch != nil,
		Timeout: time.Second, // only another program can hold bbolt's own lock, so there is no point in waiting long
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	// Deletions wait for the last step, so that until then each draft still hides exactly the blocks that it replaces.
	var emptied []block
	blocks = slices.DeleteFunc(blocks, func(b block) bool {
		gone := len(b.entries) == 0 && string(b.key) != firstKey
		if gone {
			emptied = append(emptied, b)
		}
		return gone
	})
	for ; (f.scratch != nil || f.stepwise) && len(blocks) > stepBlocks; blocks = blocks[stepBlocks:] {
		if err := update(db, blocks[:stepBlocks], nil, newGeneration()); err != nil {
			return err
		}
	}
	return update(db, blocks, emptied, generation)
}

// update makes one transaction.
func update(db *bolt.DB, written, emptied []block, generation uint64) error {
	return db.Update(func(tx *bolt.Tx) error {
		bucket, err := tables(tx)
		if err != nil {
			return err
		}
		bucket.FillPercent = fill
		for _, b := range written {
			if err := put(bucket, b); err != nil {
				return err
			}
		}
		for _, b := range emptied {
			if err := bucket.Delete(b.key); err != nil {
				return err
			}
		}
		return bucket.SetSequence(generation)
	})
}

// tables returns the bucket, which it makes in a new file.
func tables(tx *bolt.Tx) (*bolt.Bucket, error) {
	if bucket := tx.Bucket([]byte(bucketName)); bucket != nil {
		return bucket, nil
	}
	bucket, err := tx.CreateBucket([]byte(bucketName))
	if err != nil {
		return nil, err
	}
	// bbolt gives a bucket pages of its own only when it is larger than this.
	padding := make([]byte, tx.DB().Info().PageSize/4)
	return bucket, errors.Join(put(bucket, block{key: []byte(firstKey)}), put(bucket, block{[]byte(lastKey), padding}))
}

func put(bucket *bolt.Bucket, b block) error { return bucket.Put(b.key, b.stored()) }
