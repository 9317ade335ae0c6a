//go:build !linux || !(amd64 || arm64)

package jobcontrol

// Here a stop signal acts at once.

func catchStops()       {}
func stopPending() bool { return false }
func deliverStop()      {}
