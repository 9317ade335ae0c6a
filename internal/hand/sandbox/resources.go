package sandbox

import (
	"cmp"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// Resources are amounts of what a command and its descendants use together.
type Resources struct {
	Memory    int64 // bytes, without the files that the kernel caches
	Disk      int64 // bytes added since the start; a file counts for at least minFileSize
	Processes int64 // at once
}

const (
	mebibyte = 1 << 20
	noLimit  = 1 << 50

	defaultProcesses = 1024
	// Threads take process IDs too, and are held to so many for each process of the limit, and a few.
	threadsPerProcess, spareThreads = 8, 256
	// minFileSize keeps empty files from using up a file system's inodes.
	minFileSize = 4 << 10
)

func (r Resources) threads() int64 { return r.Processes*threadsPerProcess + spareThreads }

// DefaultResources returns limits that keep one command from exhausting the machine: half of its memory,
// and [Sandbox.SpareDisk]. An unconfined command has none.
func (box *Sandbox) DefaultResources() Resources {
	if box.level == Unconfined {
		return Resources{}
	}
	return Resources{Memory: inMebibytes(machineMemory() / 2), Disk: box.SpareDisk(), Processes: defaultProcesses}
}

// SpareDisk returns a quarter of the room that is now free where the sandbox's folder is.
func (box *Sandbox) SpareDisk() int64 {
	free := int64(noLimit)
	var fs unix.Statfs_t
	if unix.Statfs(box.folder, &fs) == nil && fs.Blocks > 0 {
		free = int64(fs.Bavail) * int64(fs.Bsize) //nolint:unconvert // it is a uint32 on macOS
	}
	if fs.Files > 0 && fs.Ffree < 1<<32 { // some file systems count no inodes
		free = min(free, 2*int64(fs.Ffree)*minFileSize)
	}
	return inMebibytes(free / 4)
}

func inMebibytes(n int64) int64 { return max(n/mebibyte, 1) * mebibyte }

// withDefaults fills in the limits that are zero.
func (box *Sandbox) withDefaults(r Resources) Resources {
	if r.Memory != 0 && r.Disk != 0 && r.Processes != 0 {
		return r
	}
	usual := box.DefaultResources()
	return Resources{cmp.Or(r.Memory, usual.Memory, noLimit), cmp.Or(r.Disk, usual.Disk, noLimit), cmp.Or(r.Processes, usual.Processes, noLimit)}
}

// Peaks returns the most that the command was seen to use. It is for after Wait.
func (box *Sandbox) Peaks() Resources { return box.peaks }

// The resources, as a [LimitError] names them.
const (
	Memory    = "memory"
	Disk      = "disk"
	Processes = "processes"
)

// A LimitError is Wait's error for a command that passed a limit, and was stopped if it had not ended.
type LimitError struct {
	Resource string
	Reason   string
}

func (e *LimitError) Error() string { return e.Reason }

func overBytes(resource string, limit int64) *LimitError {
	return &LimitError{resource, fmt.Sprintf("it passed its %s limit of %s", resource, FormatBytes(limit))}
}

// FormatBytes writes a size exactly, as the flags take it.
func FormatBytes(n int64) string {
	unit := ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if n%1024 != 0 || n == 0 {
			break
		}
		n, unit = n/1024, next
	}
	return strconv.FormatInt(n, 10) + cmp.Or(unit, " bytes")
}
