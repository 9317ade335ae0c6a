package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
	bolt "go.etcd.io/bbolt"
)

// ErrDamaged is the cause when the index file cannot be believed.
var ErrDamaged = errors.New("the index is damaged")

// damage is the one panic that [Catch] stops.
type damage struct{ err error }

// Damaged unwinds to [Catch], for a caller who finds the index at odds with the chain.
func Damaged(cause any) { panic(damage{fmt.Errorf("%w: %v", ErrDamaged, cause)}) }

// Catch runs f, and returns [ErrDamaged] if it met damage in an index.
func Catch(f func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case damage:
			err = r.err
		default:
			panic(r)
		}
	}()
	return f()
}

// survive is deferred around bbolt, which panics or faults on a page that makes no sense.
func survive(faultsBefore bool) {
	debug.SetPanicOnFault(faultsBefore)
	switch r := recover().(type) {
	case nil:
	case damage:
		panic(r)
	default:
		Damaged(r)
	}
}

var bucketName = []byte("tables")

// A file is the bbolt half of an index. It is empty while it is not open.
type file struct {
	path    string   // of a store's index; or
	scratch *os.File // that of a temporary one
	stamp   *stamp

	db     *bolt.DB
	tx     *bolt.Tx
	bucket *bolt.Bucket
	cursor *bolt.Cursor
}

// connect opens the file. Read-only is much the cheaper, as it loads no list of free pages.
func (f *file) connect(readOnly bool) (*bolt.DB, error) {
	options := &bolt.Options{ReadOnly: readOnly, NoStatistics: true, NoGrowSync: true}
	if f.scratch != nil {
		options.NoSync, options.OpenFile = true, f.reopenScratch
	}
	if !readOnly {
		options.InitialMmapSize = 1 << 30 // growing the map copies every page that is being written
	}
	return bolt.Open(f.path, 0o600, options)
}

func (f *file) open() {
	defer survive(debug.SetPanicOnFault(true))
	var err error
	if f.db, err = f.connect(true); err == nil {
		f.tx, err = f.db.Begin(false)
	}
	if err != nil {
		Damaged(err)
	}
	// A first write that failed leaves no bucket, which reads as the empty index that it is.
	f.bucket = f.tx.Bucket(bucketName)
	f.cursor = f.newCursor()
}

func (f *file) disconnect() {
	if f.tx != nil {
		_ = f.tx.Rollback()
	}
	if f.db != nil {
		_ = f.db.Close()
	}
	f.db, f.tx, f.bucket, f.cursor = nil, nil, nil, nil
}

func (f *file) close() {
	f.disconnect()
	_ = f.scratch.Close()
	f.stamp.close()
}

func (f *file) newCursor() *bolt.Cursor {
	if f.bucket == nil {
		return nil
	}
	return f.bucket.Cursor()
}

// seek returns the first entry at or after key.
func (f *file) seek(c *bolt.Cursor, key []byte) (found, value []byte) {
	if c == nil {
		return nil, nil
	}
	defer survive(debug.SetPanicOnFault(true))
	found, value = unseal(c.Seek(key))
	if bytes.Equal(found, key) {
		return found, value
	}
	// A damaged key hides its entry or misleads the search, and either way ends up beside the miss.
	var before []byte
	if found == nil {
		before, _ = unseal(c.Last())
	} else if before, _ = unseal(c.Prev()); before == nil {
		c.First()
	} else {
		c.Next()
	}
	if bytes.Compare(before, key) >= 0 || found != nil && bytes.Compare(found, key) < 0 {
		Damaged("its keys are out of order")
	}
	return found, value
}

func (f *file) next(c *bolt.Cursor) (key, value []byte) {
	defer survive(debug.SetPanicOnFault(true))
	return unseal(c.Next())
}

const checksumSize = 8

func checksum(key, value []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(xxhash.Sum64(key))
	_, _ = d.Write(value)
	return d.Sum64()
}

func unseal(key, sealed []byte) (_, value []byte) {
	if key == nil {
		return nil, nil
	}
	end := len(sealed) - checksumSize
	if end < 0 || binary.LittleEndian.Uint64(sealed[end:]) != checksum(key, sealed[:end]) {
		Damaged("an entry fails its checksum")
	}
	return key, sealed[:end]
}
