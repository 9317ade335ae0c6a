// Package irind has the commands of the server, a file for each. The irin program must not import it,
// since what it links would slow every start.
package irind

import (
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
)

type (
	command = cmdline.Command
	flag    = cmdline.Flag
)

// Program is the tree of commands.
var Program = cmdline.Program{
	Command: command{
		Name:    "irind",
		Summary: "serve an irin store over HTTP and MCP",
		Sub: []*command{
			serveCommand, mcpCommand, importCommand, cmdline.VersionCommand, cmdline.CompletionCommand, cmdline.ManCommand,
		},
	},
	Globals: []flag{cmdline.DirFlag, cmdline.JSONFlag},
}

func openStore(c *cmdline.Call) (*store.Store, error) {
	dir, err := c.StoreDir()
	if err != nil {
		return nil, err
	}
	return store.Open(dir, cmdline.StoreOptions())
}
