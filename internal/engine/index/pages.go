package index

import (
	"hash/fnv"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// fewPages is more than one operation reads, however large the file.
	fewPages = 96
	// A mapped page counts as the process's memory, so after this many reads all of them are released.
	manyReads = 1 << 18
	// Lookups come back to the same pages, but a scan does not. So each of its blocks counts as this many reads.
	scanReads = 8
)

var pageSize = uint64(os.Getpagesize())

// pages reads an index file. The first few pages are copied, because mapping and unmapping a page costs
// several times as much. Longer work maps the file. Without the copies a claim takes 5 to 8% longer,
// and so over 1.2 times as long as sqlite3's.
type pages struct {
	file  *os.File
	count uint64

	mu     sync.Mutex // A [packing] reads pages too.
	copies map[uint64]page
	mapped []byte
	reads  int // of the map
}

func (s *pages) close() {
	if s.mapped != nil {
		_ = unix.Munmap(s.mapped)
	}
	_ = s.file.Close()
}

func (s *pages) page(id uint64) page {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id >= s.count {
		Damaged("a page is past the end")
	}
	p := s.copyOf(id)
	if p == nil && s.mapWhole() {
		p = s.mapped[id*pageSize:]
	} else if p == nil {
		p = s.complete(id, s.read(id, 1))
	}
	if p.id() != id {
		Damaged("a page is out of place")
	}
	return p.part(0, int(p.span()*pageSize))
}

// copyOf returns nil for a page that is better taken from the map.
func (s *pages) copyOf(id uint64) page {
	if s.mapped != nil {
		return nil
	}
	p, ok := s.copies[id]
	if ok || len(s.copies) == fewPages {
		return p
	}
	if p = s.read(id, 1); p.span() > fewPages {
		return nil
	}
	p = s.complete(id, p)
	s.copies[id] = p
	return p
}

// complete adds its overflow pages to a page that was just read.
func (s *pages) complete(id uint64, p page) page {
	if span := p.span(); span > 1 && id+span <= s.count {
		p = s.read(id, span)
	}
	return p
}

func (s *pages) read(id, span uint64) page {
	p := make(page, span*pageSize)
	if _, err := s.file.ReadAt(p, int64(id*pageSize)); err != nil {
		Damaged(err)
	}
	return p
}

// mapWhole reports whether the file is mapped. Under a limit on address space it may not be.
func (s *pages) mapWhole() bool {
	if s.mapped == nil {
		var err error
		if s.mapped, err = unix.Mmap(int(s.file.Fd()), 0, int(s.count*pageSize), unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return false
		}
	}
	s.noteReads(1)
	return true
}

func (s *pages) noteReads(n int) {
	if s.reads += n; s.reads >= manyReads && s.mapped != nil {
		s.reads = 0
		_ = unix.Madvise(s.mapped, unix.MADV_DONTNEED) // the pages stay valid, and come back when they are read
	}
}

// noteScan counts a block that a scan has passed.
func (s *pages) noteScan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteReads(scanReads)
}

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

func (m meta) valid() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(m[:56])
	return native.Uint32(m) == boltMagic && native.Uint32(m[4:]) == boltFormat &&
		uint64(native.Uint32(m[8:])) == pageSize && native.Uint64(m[56:]) == sum.Sum64()
}

// lastMeta returns the later of the valid meta pages, as bbolt would. Asking bbolt would map and unmap the
// file, which takes a twentieth of a command's time.
func lastMeta(file *os.File) (last meta) {
	for id := range uint64(2) {
		m := make(meta, metaSize)
		if _, err := file.ReadAt(m, int64(id*pageSize+headerSize)); err != nil {
			Damaged(err)
		}
		if m.valid() && (last == nil || m.transaction() > last.transaction()) {
			last = m
		}
	}
	if last == nil {
		Damaged("it has no sound transaction")
	}
	return last
}
