package cmdline

import (
	"cmp"
	"runtime/debug"

	"github.com/irin/irin/chain"
)

// version is set by the linker in a release.
var version string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

// VersionCommand is the version command of any program.
var VersionCommand = &Command{
	Name:    "version",
	Summary: "print the version, and the chain format that it writes",
	Example: "PROGRAM version",
	Run: func(c *Call) error {
		if c.Mentions("json") {
			return c.JSON(struct {
				Version string `json:"version"`
				Format  int    `json:"format"`
			}{Version(), chain.Format})
		}
		c.Printf("%s %s, chain format %d", c.program.Name, Version(), chain.Format)
		return nil
	},
}
