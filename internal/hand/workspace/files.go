package workspace

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/plainfile"
)

// largeFile is the size from which a file's holes are kept, and its blocks shared where the file system can.
const largeFile = 128 << 10

func readAll(content *io.SectionReader) ([]byte, error) {
	data := make([]byte, content.Size())
	_, err := io.ReadFull(io.NewSectionReader(content, 0, content.Size()), data)
	return data, err
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// openContent returns what git would store for a file or a link in a copy. The caller calls done.
func openContent(root *os.Root, name string, mode fs.FileMode) (content *io.SectionReader, done func(), err error) {
	if mode.Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		return inMemory([]byte(target)), func() {}, err
	}
	file, info, err := plainfile.Open(root.OpenFile, name)
	if err != nil {
		return nil, nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), func() { file.Close() }, nil
}

// appendSmall appends the content of a small file, which is less than size if the file has shrunk.
func appendSmall(data []byte, src io.ReaderAt, size int64) ([]byte, error) {
	data = slices.Grow(data, int(size))
	n, err := src.ReadAt(data[len(data):len(data)+int(size)], 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:len(data)+n], err
}

// transfer copies a large file to the end of dst, which is at the offset to. It returns the size, which is
// less if src has shrunk. It moves the offset of src. io.CopyN uses copy_file_range, which clones where it can.
func transfer(dst *os.File, to int64, src *os.File, from, size int64) (int64, error) {
	for done := int64(0); done < size; {
		data, err := src.Seek(from+done, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) || data >= from+size {
			return size, dst.Truncate(to + size) // The rest is a hole.
		}
		hole, holeErr := src.Seek(data, unix.SEEK_HOLE)
		if err := errors.Join(err, holeErr); err != nil {
			return 0, err
		}
		start, end := data-from, min(hole-from, size)
		_, srcErr := src.Seek(from+start, io.SeekStart)
		_, dstErr := dst.Seek(to+start, io.SeekStart)
		if err := errors.Join(srcErr, dstErr); err != nil {
			return 0, err
		}
		n, err := io.CopyN(dst, src, end-start)
		if done = start + n; errors.Is(err, io.EOF) {
			return done, nil
		} else if err != nil {
			return 0, err
		}
	}
	return size, nil
}
