//go:build !linux

package startup

func gatherCode() {}
