package index

import (
	"hash/fnv"
	"os"
)

// A meta is one of the first two pages of a bbolt file. Transactions write them in turn.
//
//	magic u32, format u32, page size u32, flags u32, root page u64, unused u64,
//	page of the free list u64, pages in all u64, transaction u64, FNV-1a of all that u64
type meta []byte

const (
	metaSize   = 64
	boltMagic  = 0xed0cdaed
	boltFormat = 2
)

func (m meta) root() uint64        { return native.Uint64(m[16:]) }
func (m meta) freelist() uint64    { return native.Uint64(m[32:]) }
func (m meta) pageCount() uint64   { return native.Uint64(m[40:]) }
func (m meta) transaction() uint64 { return native.Uint64(m[48:]) }

func (m meta) sound() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(m[:56])
	return native.Uint32(m) == boltMagic && native.Uint32(m[4:]) == boltFormat &&
		uint64(native.Uint32(m[8:])) == pageSize && native.Uint64(m[56:]) == sum.Sum64()
}

// lastMeta returns the later of the sound ones, as bbolt would choose. Asking bbolt would map the
// file and unmap it, which is a twentieth of a command's time.
func lastMeta(file *os.File) (last meta) {
	for id := range uint64(2) {
		m := make(meta, metaSize)
		if _, err := file.ReadAt(m, int64(id*pageSize+headerSize)); err != nil {
			Damaged(err)
		}
		if m.sound() && (last == nil || m.transaction() > last.transaction()) {
			last = m
		}
	}
	if last == nil {
		Damaged("it has no sound transaction")
	}
	return last
}
