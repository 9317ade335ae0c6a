package heap

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	hugePage = 2 << 20
	block    = 40 << 10 // the least that the runtime hands out as whole pages, which it does not touch
)

var skipped *[block]byte // a variable, so that the blocks are on the heap

// A huge page must be aligned and unused, so the heap first skips to just past the next boundary.
func init() {
	runtime.MemProfileRate = 0 // nothing reads the samples, and the first takes a dozen faults
	boundary := (skip() + hugePage - 1) &^ (hugePage - 1)
	for range hugePage/block + 1 {
		if skip() > boundary {
			break
		}
	}
	// It is only advice: if it fails or misses, nothing is lost but time.
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, boundary, hugePage, syscall.MADV_HUGEPAGE)
}

func skip() (end uintptr) {
	skipped = new([block]byte)
	return uintptr(unsafe.Pointer(skipped)) + block //nolint:gosec // Only the kernel is told the address.
}
