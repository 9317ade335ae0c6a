package store

import (
	"os"
	"runtime"
)

const (
	// roomEach is about what a record's line has around its body.
	roomEach = 200
	// A batch that needs less than leastRoom is over too soon to be worth a collection.
	leastRoom = 64 << 20
)

// MakeRoom readies the heap for an update that will add so many records, whose bodies have so many
// bytes in all. Under the lock, the first touch of new pages could take as long as the work. So this
// touches enough for the lines beforehand, and frees what checking the batch has left for the rest.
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
