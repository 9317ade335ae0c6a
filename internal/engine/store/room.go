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

	// A batch that needs less than leastRoom is over too soon to be worth a collection.
	leastRoom = 64 << 20
	pieceSize = 256 << 10 // what one core touches at a time
)

// MakeRoom readies the heap for an update that will add so many directives, whose bodies have so
// many bytes in all. The first touch of new pages could double the time that the largest batch
// holds the lock. This touches them beforehand, on all cores, and leaves them free for the allocator.
// It returns untouched bytes, which put off the next collection for as long as they are kept.
func MakeRoom(records, size int) (ballast []byte) {
	lines, tables := size+records*frameEach, records*tablesEach
	if lines+tables < leastRoom {
		return nil
	}
	runtime.GC() // what checking the batch has left is used first
	room := slices.Collect(slices.Chunk(make([]byte, lines), pieceSize))
	for range tables / pieceSize {
		room = append(room, make([]byte, pieceSize))
	}
	ballast = make([]byte, tables)
	_, _ = parallel.Map(room, func(piece []byte) (none struct{}, _ error) {
		for i := 0; i < len(piece); i += os.Getpagesize() {
			piece[i] = 1
		}
		return none, nil
	})
	runtime.GC()
	return ballast
}
