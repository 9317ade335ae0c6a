package index

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// write commits the changes and opens the file again for reading.
func (f *file) write(c *changes) error {
	if err := f.prepare(); err != nil {
		return err
	}
	existed := f.db != nil
	f.disconnect()
	err := f.commit(c)
	if err == nil {
		f.stamp.noteIndex(f.path)
	}
	if err == nil || existed {
		f.open()
	}
	return err
}

func (f *file) prepare() (err error) {
	if f.stamp != nil {
		return f.stamp.noteWriting()
	}
	if f.scratch != nil {
		return nil
	}
	// Unlinked at once, it leaves nothing behind however the process ends.
	if f.scratch, err = os.CreateTemp("", "irin-index-"); err != nil {
		return err
	}
	return os.Remove(f.scratch.Name())
}

func (f *file) reopenScratch(string, int, os.FileMode) (*os.File, error) {
	fd, err := unix.FcntlInt(f.scratch.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.scratch.Name()), nil
}

func (f *file) commit(c *changes) (err error) {
	defer survive(debug.SetPanicOnFault(true))
	db, err := f.connect(false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(bucketName)
		if err != nil {
			return err
		}
		bucket.FillPercent = 0.9 // most tables grow at one end
		c.Scan(func(name string, value []byte) bool {
			if key := []byte(name); value == nil {
				err = bucket.Delete(key)
			} else {
				err = bucket.Put(key, binary.LittleEndian.AppendUint64(value, checksum(key, value)))
			}
			return err == nil
		})
		return err
	})
}
