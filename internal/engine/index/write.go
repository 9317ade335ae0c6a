package index

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/irin/irin/internal/base/durable"
)

const (
	// fill is how full bbolt leaves a page when it splits it. Most tables grow at one end and would suit a
	// higher value, but at 0.9 the pages of the tables that are keyed by a hash end up two thirds empty.
	fill = 0.7

	// scratchStep is how many changes go into one transaction of a file that need not recoverDamage a
	// crash. bbolt holds each page that a transaction touches in memory, at several times its size.
	scratchStep = 1000
	// flushedStep is the same for a stepwise file, where each transaction also waits for the disk.
	flushedStep = 4000
)

// write commits the changes, unless certain fails, and opens the file again for reading.
func (f *file) write(c *overlay, certain func() error) error {
	if err := f.prepare(); err != nil {
		return err
	}
	existed, size := f.tree != nil, 0
	if existed {
		f.checkPaths(c)
		size = int(f.tree.count * pageSize)
	}
	f.disconnect()
	err := f.commit(c, mapSize(size, c), certain)
	switch {
	case err == nil || existed:
		f.open()
	// The overlay is kept as if there were no file, so a first write that failed must not leave one.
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

// mapSize estimates the size of a file after the changes, which is how much bbolt is told to map. With less,
// growing the map would copy every page that is being written. More might exceed a limit on address space.
func mapSize(size int, c *overlay) int {
	added := 0
	c.Scan(func(key string, value []byte) bool {
		added += elementSize + len(key) + len(value) + checksumSize
		return true
	})
	rewritten := min(size, c.Len()*int(pageSize))
	return size + rewritten + 2*added
}

// checkPaths checks the pages that bbolt is about to rewrite, because damage would no longer show afterwards.
func (f *file) checkPaths(c *overlay) {
	defer recoverDamage(debug.SetPanicOnFault(true))
	var following []byte // keys before this one are on the leaf that was just checked
	leaf, checked := uint64(0), map[uint64]bool{}
	c.Scan(func(key string, _ []byte) bool {
		if key < string(following) {
			return true
		}
		f.cursor.floor([]byte(key))
		if id := f.cursor.last().page.id(); id != leaf {
			f.cursor.checkAround(checked)
			leaf = id
		}
		f.cursor.next()
		following, _ = checkEntry(f.cursor.entry())
		return true
	})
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

func (f *file) commit(c *overlay, mapSize int, certain func() error) (err error) {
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
	most := c.Len()
	if f.scratch != nil {
		most = scratchStep
	} else if f.stepwise {
		most = flushedStep
	}
	next := c.Iter()
	more := next.First()
	step := func(tx *bolt.Tx) error {
		bucket, err := tables(tx)
		if err != nil {
			return err
		}
		bucket.FillPercent = fill
		err = bucket.SetSequence(rand.Uint64()) //nolint:gosec // A generation need only differ from the others.
		for n := 0; n < most && more && err == nil; n, more = n+1, next.Next() {
			if key := []byte(next.Key()); next.Value() == nil {
				err = bucket.Delete(key)
			} else {
				err = put(bucket, key, next.Value())
			}
		}
		if err != nil {
			return err
		}
		return certain()
	}
	for err = db.Update(step); err == nil && more; {
		err = db.Update(step)
	}
	return err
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
	return bucket, errors.Join(put(bucket, []byte(firstKey), padding), put(bucket, []byte(lastKey), nil))
}

func put(bucket *bolt.Bucket, key, value []byte) error {
	return bucket.Put(key, binary.LittleEndian.AppendUint64(value, checksum(key, value)))
}
