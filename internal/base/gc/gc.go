// Package gc paces the garbage collector for work that holds a large input in memory.
package gc

import (
	"os"
	"runtime/debug"
)

// slack is about how much garbage may gather beside the input.
const slack = 32 << 20

// Pace keeps the heap near what is in use, for a caller who holds so many bytes of input. Left alone, the
// collector lets it grow to twice that. Collecting more often costs little, since bytes hold no pointers.
// Unlike a limit on memory, this cannot slow down other work that turns out to need more. GOGC overrides it.
func Pace(held int64) (undo func()) {
	if held <= slack || os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(int(100 * slack / held))
	return func() { debug.SetGCPercent(before) }
}
