package store

import (
	"os"
	"runtime"
)

const (
	// roomEach is about what a directive allocates under the lock besides its line: its entries in
	// the tables, and bbolt's copies of them.
	roomEach = 9 << 10
	// A batch that needs less than leastRoom is over too soon to be worth a collection.
	leastRoom = 256 << 20
)

// MakeRoom readies the heap for an update that will add so many directives, whose bodies have so
// many bytes in all. Most of the time that the largest batch held the lock went on the first touch
// of new pages. This touches them beforehand, and leaves them free for the allocator.
func MakeRoom(records, size int) {
	if size += records * roomEach; size < leastRoom {
		return
	}
	room := make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() {
		room[i] = 1
	}
	runtime.GC()
}
