package index

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Version changes whenever the tables' layout does, so that an index of another layout is rebuilt.
const Version = 12

// The index's names in a store.
const (
	File      = "index.db"
	StampFile = "index.stamp"
)

// A stamp notes the size and time of the index and of the chain as irin last left them. An edit, a
// copy or a restore of either shows there, and costs one rebuild, which checks every link. It guards
// against accidents only, and is never flushed: a stale one costs the same rebuild.
type stamp struct {
	file         *os.File
	index, chain mark

	// Of the pending changes that follow it, as it was read.
	pendingSize int
	pendingSum  uint64
}

const stampSize = 5 * 8

type mark struct{ size, modified int64 }

// writing stands for the index while it is written. bbolt survives a crash then, so it is trusted.
var writing = mark{size: -1}

func markOf(info fs.FileInfo) mark { return mark{info.Size(), info.ModTime().UnixNano()} }

func (s *stamp) read() {
	var data [stampSize + pendingHeader]byte
	word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }
	if n, _ := s.file.ReadAt(data[:], 0); n >= stampSize && word(0) == Version {
		s.index, s.chain = mark{word(1), word(2)}, mark{word(3), word(4)}
		s.pendingSize = min(int(binary.LittleEndian.Uint32(data[stampSize:])), mostPending)
		s.pendingSum = binary.LittleEndian.Uint64(data[stampSize+4:])
	}
}

func (s *stamp) write() error {
	data := make([]byte, 0, stampSize)
	for _, word := range []int64{Version, s.index.size, s.index.modified, s.chain.size, s.chain.modified} {
		data = binary.LittleEndian.AppendUint64(data, uint64(word))
	}
	_, err := s.file.WriteAt(data, 0)
	return err
}

func (s *stamp) noteWriting() error {
	s.index = writing
	return s.write()
}

func (s *stamp) noteIndex(path string) {
	if s == nil {
		return
	}
	if info, err := os.Stat(path); err == nil {
		s.index = markOf(info)
		_ = s.write()
	}
}

func (s *stamp) close() {
	if s != nil {
		_ = s.file.Close()
	}
}

// NoteChain records the chain file as the caller has just left it.
func (x *Index) NoteChain(chain fs.FileInfo) {
	if s := x.file.stamp; s.chain != markOf(chain) {
		s.chain = markOf(chain)
		_ = s.write()
	}
}

// Open opens the index of a store whose lock the caller holds, given its chain file as it is now.
// If the file is still as an earlier Index of this process left it, it goes on from that one's
// changes, and otherwise from those that were left.
func Open(dir string, chain fs.FileInfo, earlier *Index) (*Index, error) {
	if earlier != nil {
		defer earlier.file.disconnect()
	}
	stampFile, err := os.OpenFile(filepath.Join(dir, StampFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &stamp{file: stampFile}
	s.read()
	x := &Index{file: file{path: filepath.Join(dir, File), stamp: s}, changes: new(changes), views: true}

	edited := s.chain.size == chain.Size() && s.chain != markOf(chain)
	info, err := os.Stat(x.file.path)
	exists := !errors.Is(err, fs.ErrNotExist)
	if !exists {
		s.index = mark{}
	}
	unchanged := earlier != nil && !edited && earlier.file.stamp.index == s.index
	switch {
	case !exists:
	case unchanged && err == nil && s.index == markOf(info) && earlier.file.tree != nil:
		x.file.tree, x.file.cursor, earlier.file.tree = earlier.file.tree, earlier.file.cursor, nil
	case err != nil, edited, s.index != writing && s.index != markOf(info),
		Catch(func() error { x.file.open(); return nil }) != nil:
		if err := x.Reset(); err != nil {
			x.Close()
			return nil, err
		}
		return x, nil
	case s.index == writing:
		s.noteIndex(x.file.path)
		unchanged = false
	}
	if unchanged {
		x.changes, x.dirty = earlier.changes, earlier.dirty
	} else if exists {
		x.takeOver()
	}
	return x, nil
}

// WrittenWithin reports whether the index of the store in dir was written so recently. It needs no lock.
func WrittenWithin(dir string, d time.Duration) bool {
	info, err := os.Stat(filepath.Join(dir, File))
	return err == nil && time.Since(info.ModTime()).Abs() < d
}

// Reset empties a store's index, and deletes its file.
func (x *Index) Reset() error {
	x.file.disconnect()
	x.changes, x.recent, x.file.stamp.index = new(changes), recent{}, mark{}
	return os.RemoveAll(x.file.path)
}
