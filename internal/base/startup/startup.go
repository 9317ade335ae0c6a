// Package startup makes a process cheaper to start. Most of a short command's time goes to page
// faults, on its heap and on its own code, and huge pages spare it most of both.
package startup

import (
	"os"
	"runtime"
	"runtime/debug"

	_ "github.com/irin/irin/internal/base/startup/heap" // its init does the heap's part
)

// Tune is called early in main. It changes how fast the program runs, and nothing else.
func Tune() {
	if os.Getenv("GOGC") == "" {
		delayFirstCollection()
	}
	gatherCode()
}

// delayFirstCollection makes up for what package heap skips, which the collector counts as used.
func delayFirstCollection() {
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
