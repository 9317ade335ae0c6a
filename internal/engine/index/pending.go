package index

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// An overlay that is too small to be worth a flush is saved for the next process, after the stamp:
//
//	size u32, checksum u64, then for each change: key size u16, value size u16 or deleted, key, value
//
// The checksum also covers the generation of the index file that the overlay belongs to. These bytes
// are never flushed: if they are torn or stale, the next process replays their records instead.
//
// Without this, the p99 of claims from 8 loops is 19% longer.
const (
	pendingHeader = 4 + 8
	deleted       = 0xffff

	// maxPending is about where reading and writing them each time costs as much as a flush saves.
	maxPending = 48 << 10
	// usualChange is about how many of those bytes a change takes.
	usualChange = 64
)

// SavePending saves the overlay for the next process, and reports whether it could. It cannot if the overlay
// is large, or there is no index file yet.
func (x *Index) SavePending() bool {
	if !x.dirty {
		return true
	}
	if x.file.tree == nil || x.file.drafts.blocks != nil || x.packing != nil {
		return false
	}
	data := make([]byte, pendingHeader, pendingHeader+x.file.stamp.pendingSize+4<<10)
	for c := range x.overlay.all() {
		key, value := c.key(), c.value()
		valueSize := uint16(len(value))
		if value == nil {
			valueSize = deleted
		}
		data = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(data, uint16(len(key))), valueSize)
		if data = append(append(data, key...), value...); len(data) > maxPending {
			return false
		}
	}
	binary.LittleEndian.PutUint32(data, uint32(len(data)-pendingHeader))
	binary.LittleEndian.PutUint64(data[4:], x.file.tree.checksum(data[pendingHeader:]))
	_, err := x.file.stamp.file.WriteAt(data, stampSize)
	x.dirty = err != nil
	return err == nil
}

// loadPending loads the overlay that the last process saved, if it is intact and belongs to this file.
func (x *Index) loadPending() {
	s := x.file.stamp
	data := make([]byte, s.pendingSize)
	if _, err := s.file.ReadAt(data, stampSize+pendingHeader); err != nil || x.file.tree.checksum(data) != s.pendingSum {
		return
	}
	x.overlay = newOverlay(len(data) / usualChange)
	for len(data) > 0 {
		keySize, valueSize, e := int(binary.LittleEndian.Uint16(data)), int(binary.LittleEndian.Uint16(data[2:])), puts
		if valueSize == deleted {
			valueSize, e = 0, deletes
		}
		end := 4 + keySize + valueSize
		_, hash := x.overlay.find(data[4 : 4+keySize])
		x.overlay.add(hash, data[4:end:end], keySize, e)
		data = data[end:]
	}
}

func (t *tree) checksum(pending []byte) uint64 {
	sum := xxhash.NewWithSeed(t.generation)
	_, _ = sum.Write(pending)
	return sum.Sum64()
}
