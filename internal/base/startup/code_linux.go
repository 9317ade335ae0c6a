package startup

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// gatherEvery is prime, so that no regular step between process IDs keeps missing it.
const gatherEvery = 31

// gatherCode asks the kernel to cache this program's file in huge pages, which every later process
// maps in a few faults instead of a hundred. That lasts while the file is cached, and asking is not
// free even then, so only one process in a few dozen does.
func gatherCode() {
	if os.Getpid()%gatherEvery != 0 {
		return
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	// The program's code and constants come first, and end where its variables begin.
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		var mode string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); err != nil || strings.Contains(mode, "w") {
			return
		}
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_COLLAPSE) // many kernels cannot
	}
}
