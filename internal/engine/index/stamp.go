package index

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
)

// A stamp is a small file that records the state in which irin last left the index and the chain. If anything
// else has touched the index since, it is rebuilt. If anything has touched the chain, its links are checked.
// The stamp guards only against accidents. It is never flushed, since a stale one just causes those checks.
type stamp struct {
	file     *os.File // nil if it can be neither written nor read
	readOnly error    // why the index's files are not to be written
	stampState
	saved stampState

	// Of the pending changes that follow it, as it was read.
	pendingSize int
	pendingSum  uint64
}

type stampState struct {
	index      mark
	generation uint64 // of the index; two writes in one tick of the file system's clock can leave the same mark
	chain      chainState
}

type chainState struct {
	mark chain.Mark
	// While a chain that was touched is being checked, linked is how far its links have been followed.
	touched bool
	linked  chain.Head
	key     [ed25519.PublicKeySize]byte // in force there
}

const (
	stampWords = 11
	stampSize  = 8*stampWords + 32 + ed25519.PublicKeySize
)

// A mark tells one state of the index file from another without reading it.
type mark struct{ size, modified int64 }

// writing is the mark of an index while it is being written. bbolt survives a crash then, so the file is
// trusted.
var writing = mark{size: -1}

func markOf(info fs.FileInfo) mark { return mark{info.Size(), info.ModTime().UnixNano()} }

func openStamp(dir string, readOnly error) (s *stamp, err error) {
	s, path := &stamp{readOnly: readOnly}, filepath.Join(dir, StampFile)
	if readOnly == nil {
		s.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if durable.Denied(err) || durable.Full(err) {
			s.readOnly = err
		}
	}
	if s.readOnly != nil {
		if s.file, err = os.Open(path); errors.Is(err, fs.ErrNotExist) || durable.Denied(err) {
			return s, nil
		}
	}
	if err == nil {
		s.read()
	}
	return s, err
}

func (s *stamp) read() {
	var data [stampSize + pendingHeader]byte
	word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }
	if n, _ := s.file.ReadAt(data[:], 0); n < stampSize || word(0) != Version {
		return
	}
	s.index, s.generation = mark{word(1), word(2)}, uint64(word(3))
	s.chain = chainState{
		mark:    chain.Mark{Size: word(4), Modified: word(5), Changed: word(6), Inode: uint64(word(7))},
		touched: word(8) != 0,
		linked:  chain.Head{Records: word(9), Size: word(10), Hash: chain.Hash(data[8*stampWords:])},
		key:     [ed25519.PublicKeySize]byte(data[stampSize-ed25519.PublicKeySize:]),
	}
	s.saved = s.stampState
	s.pendingSize = min(int(binary.LittleEndian.Uint32(data[stampSize:])), maxPending)
	s.pendingSum = binary.LittleEndian.Uint64(data[stampSize+4:])
}

func (s *stamp) write() error {
	if s.readOnly != nil || s.stampState == s.saved {
		return s.readOnly
	}
	c, touched := &s.chain, int64(0)
	if c.touched {
		touched = 1
	}
	data := make([]byte, 0, stampSize)
	for _, word := range [stampWords]int64{
		Version, s.index.size, s.index.modified, int64(s.generation),
		c.mark.Size, c.mark.Modified, c.mark.Changed, int64(c.mark.Inode), touched, c.linked.Records, c.linked.Size,
	} {
		data = binary.LittleEndian.AppendUint64(data, uint64(word))
	}
	_, err := s.file.WriteAt(append(append(data, c.linked.Hash[:]...), c.key[:]...), 0)
	if err == nil {
		s.saved = s.stampState
	}
	return err
}

func (s *stamp) markWriting() error {
	s.index = writing
	return s.write()
}

// markWritten ignores errors, because a stamp that still says [writing] is trusted too.
func (s *stamp) markWritten(path string, generation uint64) {
	if info, err := os.Stat(path); err == nil {
		s.index, s.generation = markOf(info), generation
		_ = s.write()
	}
}

// compareChain sets touched if the chain file is not as the stamp says. This process's own earlier state
// counts too, since it may not have been able to write the stamp.
func (s *stamp) compareChain(found chain.Mark, earlier *Index) {
	if s.chain.mark != found {
		s.chain = chainState{mark: found, touched: true}
	}
	if earlier == nil || !s.chain.touched {
		return
	}
	if own := earlier.file.stamp.chain; own.mark == found && (!own.touched || own.linked.Size > s.chain.linked.Size) {
		s.chain = own
	}
}

func (s *stamp) close() {
	if s != nil {
		_ = s.file.Close()
	}
}

// ChainTouched reports whether something other than irin may have changed the chain, and if so how
// far its links have been checked since.
func (x *Index) ChainTouched() (linked chain.Tip, touched bool) {
	c := x.file.stamp.chain
	if c.linked.Records > 0 {
		linked = chain.Tip{Records: c.linked.Records, Size: c.linked.Size, Hash: c.linked.Hash, Key: c.key[:]}
	}
	return linked, c.touched
}

// ChainLinkedTo records the progress of that check.
func (x *Index) ChainLinkedTo(tip chain.Tip) {
	c := &x.file.stamp.chain
	c.linked, c.key = tip.Head(), [ed25519.PublicKeySize]byte(tip.Key)
}

// ChainChecked records that the check has finished.
func (x *Index) ChainChecked() { x.file.stamp.chain = chainState{mark: x.file.stamp.chain.mark} }

// SaveChainMark writes to the stamp how the caller has left the chain file, and how far it is checked.
func (x *Index) SaveChainMark(left chain.Mark) error {
	x.file.stamp.chain.mark = left
	return x.file.stamp.write()
}

// AdvancedWithin reports whether the index of the store in dir, or a check of its chain, has made progress
// within the last d. It needs no lock.
func AdvancedWithin(dir string, d time.Duration) bool {
	recent := func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && time.Since(info.ModTime()).Abs() < d
	}
	s, err := openStamp(dir, fs.ErrPermission)
	defer s.close()
	return recent(File) || err == nil && s.chain.touched && recent(StampFile)
}
