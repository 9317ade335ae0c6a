package index

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// fewPages is more than one operation reads, however large the file.
const fewPages = 96

// pages reads an index file. The first few are copied, as mapping a page and letting go of it costs
// several times as much, and more in a large file than in a small one. Longer work uses the map.
type pages struct {
	file     *os.File
	pageSize uint64
	mapped   []byte
	copies   map[uint64]page // nil once there were too many
}

func openPages(opened *os.File, size int64, pageSize int) (*pages, error) {
	file, err := duplicate(opened)
	if err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pages{file: file, pageSize: uint64(pageSize), mapped: mapped, copies: map[uint64]page{}}, nil
}

func (s *pages) close() {
	_, _ = unix.Munmap(s.mapped), s.file.Close()
}

func (s *pages) page(id uint64) page {
	p := page(s.mapped[id*s.pageSize:])
	if s.copies != nil && len(p) > 0 {
		if first := s.copyOf(id); first.span() == 1 {
			p = first
		}
	}
	if p.id() != id {
		Damaged("a page is out of place")
	}
	size := p.span() * s.pageSize
	return p[:size:size]
}

func (s *pages) copyOf(id uint64) page {
	p, ok := s.copies[id]
	if ok {
		return p
	}
	p = make(page, s.pageSize)
	if _, err := s.file.ReadAt(p, int64(id*s.pageSize)); err != nil {
		Damaged(err)
	}
	if s.copies[id] = p; len(s.copies) == fewPages {
		s.copies = nil
	}
	return p
}
