package store

import (
	"os"
	"runtime"
	"slices"

	"github.com/irin/irin/internal/base/parallel"
)

const (
	// Besides its body, this is about what a directive allocates under the lock.
	frameEach  = 200     // the rest of its line
	tablesEach = 5 << 10 // its entries in the tables, and bbolt's copies of them

	// A batch that needs less than minPrealloc is over too soon to be worth a collection.
	minPrealloc = 64 << 20
	pieceSize   = 256 << 10 // what one core touches at a time
)

// Preallocate readies the heap for an update that will add the given number of directives, whose bodies have
// size bytes in all. The first touch of a new page is slow, so this touches the pages on all cores before the
// lock is taken, and then frees them for the allocator. Without it, the largest batch holds the lock 34%
// longer (the benchmark's lock row). The result is untouched memory, which delays the next collection for as
// long as the caller keeps it.
func Preallocate(records, size int) (ballast []byte) {
	lines, tables := size+records*frameEach, records*tablesEach
	if lines+tables < minPrealloc {
		return nil
	}
	runtime.GC() // so that the garbage from checking the batch is reused first
	pieces := slices.Collect(slices.Chunk(make([]byte, lines), pieceSize))
	for range tables / pieceSize {
		pieces = append(pieces, make([]byte, pieceSize))
	}
	ballast = make([]byte, tables)
	_, _ = parallel.Map(pieces, func(piece []byte) (none struct{}, _ error) {
		for i := 0; i < len(piece); i += os.Getpagesize() {
			piece[i] = 1
		}
		return none, nil
	})
	runtime.GC()
	return ballast
}
