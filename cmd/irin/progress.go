package main

import (
	"fmt"
	"os"
	"time"

	"github.com/irin/irin/internal/cli/cmdline"
)

// progress returns a meter for long work. It draws on stderr only if that is a terminal, and wipes
// its line when done equals total. A total of 0 is unknown.
func progress(what string) func(done, total int64) {
	const pause = 200 * time.Millisecond
	last, drawn := time.Now(), false
	return func(done, total int64) {
		switch {
		case done == total:
			if drawn {
				fmt.Fprint(os.Stderr, "\r\x1b[K")
			}
			drawn = false
		case time.Since(last) < pause || !cmdline.IsTerminal(os.Stderr):
		case total == 0:
			last, drawn = time.Now(), true
			fmt.Fprintf(os.Stderr, "\r%s: %d MiB", what, done>>20)
		default:
			last, drawn = time.Now(), true
			fmt.Fprintf(os.Stderr, "\r%s: %d%%", what, 100*done/total)
		}
	}
}
