package index

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/irin/irin/internal/durable"
)

const (
	// fill is where bbolt splits a page. Most tables grow at one end and would like it higher, but
	// at 0.9 the pages of those keyed by a hash are two thirds empty.
	fill = 0.7

	// scratchStep is how many changes go into one transaction of a file that need not survive a
	// crash. bbolt holds each page that a transaction touches in memory, at several times its size.
	scratchStep = 1000
)

// write commits the changes and opens the file again for reading.
func (f *file) write(c *changes) error {
	if err := f.prepare(); err != nil {
		return err
	}
	existed := f.tree != nil
	if existed {
		f.checkPaths(c)
	}
	f.disconnect()
	err := f.commit(c)
	if err == nil {
		f.stamp.noteIndex(f.path)
	}
	if err == nil || existed {
		f.open()
	} else if f.scratch == nil {
		// The changes go on as if there were no file, so a write that failed late must not leave one.
		if removeErr := os.RemoveAll(f.path); removeErr != nil {
			Damaged(removeErr)
		}
	}
	return err
}

// checkPaths goes where bbolt is about to, as a page that it wrote anew would no longer look damaged.
func (f *file) checkPaths(c *changes) {
	defer survive(debug.SetPanicOnFault(true))
	var following []byte // the keys before it go where the last one went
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
		following, _ = unseal(f.cursor.entry())
		return true
	})
}

func (f *file) prepare() (err error) {
	if f.stamp != nil {
		return f.stamp.noteWriting()
	}
	if f.scratch == nil {
		f.scratch, err = durable.Nameless()
	}
	return err
}

func (f *file) commit(c *changes) (err error) {
	defer survive(debug.SetPanicOnFault(true))
	db, err := bolt.Open(f.path, 0o600, &bolt.Options{
		OpenFile: f.descriptor, NoStatistics: true, NoGrowSync: true, NoSync: f.scratch != nil,
		Timeout:         time.Second, // only a stranger can hold bbolt's own lock, and is not waited for
		InitialMmapSize: 1 << 30,     // growing the map copies every page that is being written
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	most := c.Len()
	if f.scratch != nil {
		most = scratchStep
	}
	next := c.Iter()
	more := next.First()
	step := func(tx *bolt.Tx) error {
		bucket, err := tables(tx)
		if err != nil {
			return err
		}
		bucket.FillPercent = fill
		err = bucket.SetSequence(rand.Uint64()) //nolint:gosec // An edition need only differ from the others.
		for n := 0; n < most && more && err == nil; n, more = n+1, next.Next() {
			if key := []byte(next.Key()); next.Value() == nil {
				err = bucket.Delete(key)
			} else {
				err = put(bucket, key, next.Value())
			}
		}
		return err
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
