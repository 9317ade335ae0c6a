package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

const bucketName = "tables"

// Two entries enclose all others. So each has a neighbour on both sides, and a part of the tree
// cannot pass for the whole.
const (
	firstKey = "\x00"
	lastKey  = "\xff"
)

// A file is the bbolt half of an index. It is empty while it is not open.
type file struct {
	path    string   // of a store's index; or
	scratch *os.File // that of a temporary one
	stamp   *stamp
	private bool   // a read-only store's index has parted from its file
	edition uint64 // of the tree, also once that is closed; 0 if there is none

	tree   *tree
	cursor *cursor
}

func (f *file) descriptor(path string, flag int, mode os.FileMode) (*os.File, error) {
	if f.scratch == nil {
		return os.OpenFile(path, flag, mode)
	}
	fd, err := unix.FcntlInt(f.scratch.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.scratch.Name()), nil
}

// open finds the tables as the last sound transaction left them.
func (f *file) open() {
	defer survive(debug.SetPanicOnFault(true))
	opened, err := f.descriptor(f.path, os.O_RDONLY, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		panic(failure{err})
	} else if err != nil {
		Damaged(err)
	}
	f.tree = &tree{pages: pages{file: opened, copies: map[uint64]page{}}}
	f.tree.load(lastMeta(opened))
	f.cursor, f.edition = f.newCursor(), f.tree.edition
	f.cursor.floor([]byte(lastKey))
	if last, _ := f.cursor.entry(); string(last) != lastKey || string(f.tree.root.key(0)) != firstKey {
		Damaged("one of its ends is missing")
	}
}

func (f *file) disconnect() {
	if f.tree != nil {
		f.tree.close()
	}
	f.tree, f.cursor = nil, nil
}

func (f *file) close() {
	f.disconnect()
	_ = f.scratch.Close()
	f.stamp.close()
}

func (f *file) newCursor() *cursor {
	if f.tree == nil {
		return nil
	}
	return &cursor{tree: f.tree}
}

// get returns the value at key, or nil.
func (f *file) get(key []byte) []byte {
	if found, value := f.seek(f.cursor, key); bytes.Equal(found, key) {
		return value
	}
	return nil
}

// seek returns the first entry at or after key.
func (f *file) seek(c *cursor, key []byte) (found, value []byte) {
	if c == nil {
		return nil, nil
	}
	defer survive(debug.SetPanicOnFault(true))
	c.floor(key)
	before, value := unseal(c.entry())
	if bytes.Equal(before, key) {
		return before, value
	}
	// A damaged key hides its entry or misleads the search, and either way ends up beside the miss.
	found, value = f.next(c)
	if string(before) != firstKey && bytes.Compare(before, key) > 0 || found != nil && bytes.Compare(found, key) <= 0 {
		Damaged("its keys are out of order")
	}
	return found, value
}

func (f *file) next(c *cursor) (key, value []byte) {
	defer survive(debug.SetPanicOnFault(true))
	c.next()
	if key, value = unseal(c.entry()); string(key) == lastKey {
		return nil, nil
	}
	return key, value
}

const checksumSize = 8

func checksum(key, value []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(xxhash.Sum64(key))
	_, _ = d.Write(value)
	return d.Sum64()
}

func unseal(key, sealed []byte) (_, value []byte) {
	end := len(sealed) - checksumSize
	if end < 0 || binary.LittleEndian.Uint64(sealed[end:]) != checksum(key, sealed[:end]) {
		Damaged("an entry fails its checksum")
	}
	return key, sealed[:end]
}
