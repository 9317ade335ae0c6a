package workspace

import (
	"io"
	"os"
)

// An archive keeps the content of many files in one, which is far cheaper than a second tree.
type archive struct {
	file    *os.File
	written int64
	pending []byte // the small files that follow, gathered for one write
}

func (a *archive) add(src *os.File, size int64) (offset, added int64, err error) {
	if int64(len(a.pending))+size >= largeFile {
		if _, err := a.file.WriteAt(a.pending, a.written); err != nil {
			return 0, 0, err
		}
		a.written, a.pending = a.written+int64(len(a.pending)), a.pending[:0]
	}
	if size < largeFile {
		before := len(a.pending)
		a.pending, err = appendSmall(a.pending, src, size)
		return a.written + int64(before), int64(len(a.pending) - before), err
	}
	offset = (a.written + largeFile - 1) / largeFile * largeFile // only whole blocks can be cloned
	added, err = transfer(a.file, offset, src, 0, size)
	a.written = offset + added
	return offset, added, err
}

// ReadAt reads from within one of the files that were added.
func (a *archive) ReadAt(p []byte, offset int64) (int, error) {
	if offset < a.written {
		return a.file.ReadAt(p, offset)
	}
	return copy(p, a.pending[offset-a.written:]), nil
}

// content returns what a watched node held.
func (a *archive) content(n *node) *io.SectionReader {
	if n.data != nil {
		return inMemory(n.data)
	}
	return io.NewSectionReader(a, n.offset, n.size)
}
